"""Root for the steps that need it, and the user's own rights for all the rest.

asking      the command line that asks sudo, and never waits where nobody can answer
helper      a process that does single steps as root, such as writing a card
powers      capabilities for a radio, which the user's own process then holds
caller      the user who typed `sudo`, whom a command becomes again
"""
