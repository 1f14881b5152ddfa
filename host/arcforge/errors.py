"""The two failures that a user is meant to read. The CLI prints them without a traceback."""


class InputError(ValueError):
    """A file, setting or argument cannot be used; the message names it and the cause. Exit code 2."""


class CheckFailed(RuntimeError):
    """The input was usable, but a result is out of bounds. Exit code 1."""
