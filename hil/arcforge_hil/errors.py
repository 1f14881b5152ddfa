from typing import Any


class DeviceError(RuntimeError):
    """A target cannot be reached or used; the message names it and the cause."""

    partial: Any = None
    """If a run, capture or download was under way: its result up to the failure."""


class DeviceReset(DeviceError):
    """The device started afresh, so the detector's state is lost."""
