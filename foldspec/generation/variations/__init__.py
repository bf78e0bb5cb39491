"""Each variation is a function from a `Baseline` to cases, the most useful first. It works at any shape."""
