"""The exact semantics, for reading."""
