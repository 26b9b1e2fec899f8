"""One module per ecosystem, each an `Installer`, named as in port.toml."""
