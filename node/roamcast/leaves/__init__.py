"""A leaf: a node that sleeps, and needs none of the layers. `wire/leaves.py` has its exchange."""
