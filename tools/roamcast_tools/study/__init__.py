"""Studies: the plan of a site, sweeps, and the papers' experiments."""
