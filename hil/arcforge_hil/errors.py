class DeviceError(RuntimeError):
    """A target cannot be reached or used; the message names it and the cause."""
