"""Studies made of many simulated runs: sweeps, and the papers' experiments."""
