"""Two ports, or two releases of one, as an agent that calls them would tell them apart."""
