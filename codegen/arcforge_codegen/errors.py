class CodegenError(ValueError):
    """A model, setting or missing tool stops generation; the message names it and the cause."""


class BuildFailed(RuntimeError):
    """A compiler rejected the sources, or the result is wrong."""


class DoesNotFit(BuildFailed):
    """The firmware needs more flash, RAM or stack than the chip has."""
