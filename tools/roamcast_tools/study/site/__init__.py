"""Plans a site: how well its nodes are connected, and where fixed relays would help most.

ground      the nodes, their links and their period, from tracks or from a scenario
groups      which nodes have a path to each other, moment by moment
search      the best places for relays
survey      all that `roamcast plan` finds
output      that as text, and as the files of --out
chart       the map
"""
