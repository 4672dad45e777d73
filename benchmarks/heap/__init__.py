"""Whether the firmware lasts in a small heap, every table full. See docs/reference/figures.md."""
