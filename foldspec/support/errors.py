"""The error that ends a command with status 2."""


class FoldspecError(Exception):
    """A fault of usage, set-up or the checker itself, and never a verdict. The message is written for the user."""
