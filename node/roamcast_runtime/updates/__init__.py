"""A node's end of an update. A board loads none of it until one comes. See docs/use/updates.md.

warrants    the owner's proofs, and each node's own keys
reports     what a node says back
recipient   what any node does about an order
parcel      a file of an update, which the file transfer brings
service     a powered node: follows the notices, and serves leaves
board       adds a board's restart and probation to that
leaf        a leaf, which gets it all from its parent
"""
