"""Prepares a Raspberry Pi's root file system to run a node.

A card is for another processor, so nothing on it is ever run: provisioning only writes files, and
a unit does the rest when the Pi boots. A running Pi is the same with / for its root.

    system      looks at the root, and refuses one that isn't a Pi's
    card        the two steps that may take root: reading a card, and writing it
    package     Roamcast and the wheels that it needs, for the Pi's processor and Python
    contents    every file that a provisioned Pi has
    secret      its secret for updates
    changes     puts those in place, all or none, and takes them back
"""
