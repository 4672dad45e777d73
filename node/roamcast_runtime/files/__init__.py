"""Files for whoever subscribes to their attributes.

The core moves a file that both ends know the hash of. Here an `offer`, a request that is repeated,
tells the subscribers that hash and a path to the sender. Each node's `arrivals` fetch the file into
its `parts`, and reply with how far they are. `sending` and `receiving` are a board's calls.
"""
