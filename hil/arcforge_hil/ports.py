"""Serial ports and pyserial URLs: finding them, and reading and writing with a time limit."""

import io
import select
import socket
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import serial
from serial.tools import list_ports
from serial.urlhandler import protocol_socket

from arcforge_hil.errors import DeviceError

_USB_MAKERS = {0x0483: "ST", 0x0403: "FTDI", 0x10C4: "Silicon Labs", 0x1A86: "WCH", 0x067B: "Prolific"}
_POLL_S = 0.02
_WRITE_LIMIT_S = 3.0


@dataclass(frozen=True)
class FoundPort:
    name: str
    description: str


def find_ports() -> list[FoundPort]:
    """The ST-LINKs and USB-to-UART bridges that are plugged in. None of them is opened."""
    return [
        FoundPort(port.device, f"{_USB_MAKERS[port.vid]}: {port.description}")
        for port in sorted(list_ports.comports())
        if port.vid in _USB_MAKERS
    ]


def only_port() -> str:
    match find_ports():
        case [port]:
            return port.name
        case []:
            raise DeviceError("no ST-LINK or USB-to-UART bridge is plugged in; name the port with --target")
        case ports:
            listed = ", ".join(f"{port.name} ({port.description})" for port in ports)
            raise DeviceError(f"several serial ports are plugged in; name one with --target: {listed}")


class _Socket(protocol_socket.Serial):
    """pyserial's `socket://`, without its delays to small writes and on closing."""

    is_open: bool

    def open(self) -> None:
        if not urlsplit(self.portstr).port:
            raise ValueError("expected socket://HOST:PORT")
        super().open()
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self) -> None:
        if self.is_open:
            self._socket.close()
            self.is_open = False


class Port:
    """An open port. Its errors call it `name`."""

    def __init__(self, url: str, baud: int, name: str) -> None:
        self.name = name
        self.baud = baud
        self.bytes_sent = self.bytes_received = 0
        opener: Any = _Socket if url.startswith("socket://") else serial.serial_for_url
        # pyserial's RFC 2217 client refuses a time limit on writes; its socket has one already.
        write_limit = None if url.startswith("rfc2217://") else _WRITE_LIMIT_S
        try:
            self._serial = opener(url, baud, timeout=_POLL_S, write_timeout=write_limit, exclusive=True)
        except (OSError, ValueError) as error:
            denied = getattr(error, "errno", None) == 13
            hint = "; on Linux, join the dialout group" if denied else ""
            raise DeviceError(f"{name} cannot be opened: {error}{hint}") from None
        try:
            self._descriptor = self._serial.fileno()
            self._serial.timeout = 0
        except io.UnsupportedOperation:
            self._descriptor = None

    def _lost(self, error: Exception) -> DeviceError:
        return DeviceError(f"{self.name} has gone; was it unplugged or stopped? ({error})")

    def write(self, data: bytes) -> None:
        try:
            self._serial.write(data)
        except OSError as error:
            raise self._lost(error) from None
        self.bytes_sent += len(data)

    def read(self) -> bytes:
        """What has arrived, after a short wait if nothing has."""
        try:
            if self._descriptor is None:
                data = self._serial.read(max(1, self._serial.in_waiting))
            else:
                select.select([self._descriptor], [], [], _POLL_S)
                data = self._serial.read(4096)
        except OSError as error:
            raise self._lost(error) from None
        self.bytes_received += len(data)
        return data

    def close(self) -> None:
        self._serial.close()
