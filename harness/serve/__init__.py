"""The harness as an MCP server."""
