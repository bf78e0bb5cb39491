"""An exercise from one example call of a reference, for `foldspec.compare`."""
