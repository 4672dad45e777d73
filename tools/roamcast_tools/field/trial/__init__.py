"""The coordinator's side of a field trial. docs/use/trials.md is the manual."""
