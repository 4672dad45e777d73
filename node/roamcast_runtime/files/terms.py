"""What an offer and its replies say. docs/reference/wire.md has the same as a table."""

OFFER = "file"  # the value of `roamcast`
ID = "file.offer"  # the same in all repeats of one offer
NAME = "file.name"
SIZE = "file.size"
DIGEST = "file.sha256"
RESERVED = ("roamcast", ID, NAME, SIZE, DIGEST)

LONGEST_NAME = 255  # bytes

# A reply has "have", a number of bytes, and one of these as its "state".
FETCHING = "fetching"
DONE = "done"
REFUSED = "refused"  # with a "reason"
UNWANTED = "unwanted"  # its filter was broader than its wishes
LEFT = "left"  # its program has quit without the file
