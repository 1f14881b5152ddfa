"""The hardware-in-the-loop bench."""

from arcforge_hil.build import Build
from arcforge_hil.device import Device, connect
from arcforge_hil.emulators import serve_qemu
from arcforge_hil.errors import DeviceError, DeviceReset
from arcforge_hil.ports import find_ports
from arcforge_hil.protocol import Cause
from arcforge_hil.results import EventLog, LiveEvent, LiveVerdict, Status, Windows

__all__ = [
    "Build",
    "Cause",
    "Device",
    "DeviceError",
    "DeviceReset",
    "EventLog",
    "LiveEvent",
    "LiveVerdict",
    "Status",
    "Windows",
    "connect",
    "find_ports",
    "serve_qemu",
]
