"""The operator's end of an update. `roamcast_runtime.updates` is the nodes'.

package     an order and its warrants, made from an app, an image or a key
targets     which nodes an update is for, and the code that suits them
rollout     follows the reports and opens the steps, without I/O
control     carries a rollout out through the local node
outcomes    how it stands on each node, in words
"""
