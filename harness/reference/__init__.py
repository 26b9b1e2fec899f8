"""A server of our own that meets the whole contract, to show that it can be met. Not a port."""
