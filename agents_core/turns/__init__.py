"""How one delivery runs, from its leases to its commit, and how it is handed over."""
