"""The coordinator's side of a field trial. docs/trials.md is the manual."""
