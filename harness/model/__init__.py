"""The types of our own data, and of the JSON-RPC that a recording holds."""
