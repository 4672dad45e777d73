"""The topics of the notices that carry an operator's orders."""

WATCH = 0  # somebody subscribes to telemetry
CALL = 1  # a roll call
PLAN = 2  # a trial's plan; an empty one stops it
SET = 3  # and the topics up to the next: orders to change settings
MARK = 12  # and the rest of `TOPICS`, used in turn so that one mark doesn't overtake another
UPDATE = 16  # the first of those that announce updates
UPDATES = 4
