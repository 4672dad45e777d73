"""Moves files, each named by its SHA-256, from the nodes that hold them to those that fetch them.

After Deluge (Hui and Culler, 2004): a node stores pages in order, asks one neighbour for the cells
that it lacks, takes every block that it overhears, and serves what it has. Deluge has every node
store the file. Here the way may also lead through relays, which hold a few pages in memory.

- `service` takes the messages, and floods the seeks that find a path to a holder;
- a `flow` asks along its path, and is either a `copy` in storage or a `relay`;
- a `debt` is what its neighbours have asked of it, and the `pacer` sends that between events.

A board loads each on first use.
"""
