"""One interface to a board, QEMU and the host build."""

import itertools
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from arcforge_hil.build import Build
from arcforge_hil.emulators import emulator_command, process_port
from arcforge_hil.errors import DeviceError
from arcforge_hil.link import Link
from arcforge_hil.ports import Port, only_port
from arcforge_hil.protocol import BLOCK_SAMPLES, VERSION, Cause, Request, pack_samples, unpack_samples
from arcforge_hil.results import EventLog, LiveVerdict, Status, Windows

T = TypeVar("T")
Image = Literal["production", "hil"]
TickUnit = Literal["instructions", "cycles"] | None

_IMAGES: tuple[Image, ...] = ("production", "hil")
_TICK_UNITS: tuple[TickUnit, ...] = (None, "instructions", "cycles")
_BOARD_TIMEOUT_S = 4.0
# A process that dies closes its socket at once, so this can allow for a very busy computer.
_PROCESS_TIMEOUT_S = 60.0


def _collect(replies: Iterable[bytes], parse: Callable[[list[bytes]], T]) -> T:
    received: list[bytes] = []
    try:
        for reply in replies:
            received.append(reply)
    except DeviceError as error:
        error.partial = parse(received)
        raise
    return parse(received)


class Device:
    """A HIL image takes `run`, `reset` and `feed`. A production image takes the other calls."""

    image: Image
    tick_unit: TickUnit

    def __init__(self, link: Link, build: Build, drive_trip_pin: bool = False) -> None:
        self.link = link
        self.build = build
        self.name = link.port.name
        self._drive_trip_pin = drive_trip_pin
        self._frames_fed: int | None = None
        self.handshake()

    def handshake(self) -> None:
        """Start a session, as after a reset of the device, and check that its firmware is this build's."""
        self._frames_fed = None
        introduction = self.link.greet()
        stale = f"{self.name} runs stale firmware"
        if introduction[:1] != bytes([VERSION]):
            version = int.from_bytes(introduction[:1])
            raise DeviceError(
                f"{stale}: its protocol is version {version}, not {VERSION}; run `arcforge flash`"
            )
        model_hash = introduction[3:].decode(errors="replace")
        if model_hash != self.build.model_hash:
            raise DeviceError(
                f"{stale}: its model is {model_hash[:12]}, and the project's is "
                f"{self.build.model_hash[:12]}; run `arcforge flash`"
            )
        self.image, self.tick_unit = _IMAGES[introduction[1]], _TICK_UNITS[introduction[2]]

    def require(self, image: Image) -> None:
        if self.image != image:
            raise DeviceError(
                f"{self.name} runs the {self.image} image, and this needs the {image} image on "
                f"{'a board' if image == 'production' else 'it'}; run `arcforge flash --image {image}`"
            )

    def stack_used_bytes(self) -> int:
        """The deepest that the whole firmware's stack has been since reset; 0 on the host build."""
        return int.from_bytes(self.link.ask(Request.STACK), "little")

    def run(
        self,
        counts: NDArray[np.int16] | None = None,
        *,
        amperes: ArrayLike | None = None,
        volts: ArrayLike | None = None,
        auxiliary: ArrayLike | None = None,
    ) -> Windows:
        """The verdicts from a fresh detector state.

        Give `(frames,)` or `(frames, channels)` ADC counts, or else each channel's values at `build.rate_hz`.
        """
        self.reset()
        return self.feed(counts, amperes=amperes, volts=volts, auxiliary=auxiliary)

    def reset(self) -> None:
        """Make the detector forget everything, the trip included. It also recovers from an error."""
        self.handshake()
        self.require("hil")
        self.link.ask(Request.RESTART, bytes([self._drive_trip_pin]))
        self._frames_fed = 0

    def feed(
        self,
        counts: NDArray[np.int16] | None = None,
        *,
        amperes: ArrayLike | None = None,
        volts: ArrayLike | None = None,
        auxiliary: ArrayLike | None = None,
    ) -> Windows:
        """The verdicts of the windows that this input completes, going on from the last call."""
        if counts is None:
            counts = self.build.counts(amperes, volts, auxiliary)
        elif any(values is not None for values in (amperes, volts, auxiliary)):
            raise ValueError("give either counts, or amperes and the other channels' values")
        channels = self.build.channels
        if counts.dtype != np.int16 or counts.ndim not in (1, 2) or counts.size != len(counts) * channels:
            raise ValueError(
                f"expected int16 counts of {channels} channels, not {counts.dtype} {counts.shape}; "
                "values in their units go in amperes=, volts= and auxiliary="
            )
        self.require("hil")
        if self._frames_fed is None:
            raise DeviceError(f"the detector's state on {self.name} is unknown; call reset() first")
        frames = counts.reshape(-1, channels)
        start, self._frames_fed = self._frames_fed, None
        replies = self.link.ask_each(Request.SAMPLES, map(pack_samples, self._blocks(frames, start)))
        windows = _collect(replies, lambda received: Windows.parse(received, self.build))
        self._frames_fed = start + len(frames)
        return windows

    def _blocks(self, frames: NDArray[np.int16], start: int) -> Iterator[NDArray[np.int16]]:
        """Blocks end where windows do, so that every window is pushed in the same calls."""
        window, done = self.build.window_frames, 0
        while done < len(frames):
            size = min(BLOCK_SAMPLES // self.build.channels, window - (start + done) % window)
            yield frames[done : done + size]
            done += size

    def status(self) -> Status:
        self.require("production")
        cause, seen, *counts = struct.unpack("<BH5I", self.link.ask(Request.STATUS))
        return Status(Cause(cause), frozenset(each for each in Cause if seen >> each & 1), *counts)

    def verdicts(self, first_window: int) -> list[LiveVerdict]:
        """Some of the verdicts from `first_window` on, or from the oldest that the board still holds."""
        self.require("production")
        reply = self.link.ask(Request.VERDICTS, struct.pack("<I", first_window % 2**32))
        first_window += (int.from_bytes(reply[:4], "little") - first_window) % 2**32
        rows = struct.iter_unpack(f"{len(self.build.classes)}bBB", reply[4:])
        return [
            LiveVerdict(window, tuple(scores), label, Cause(cause))
            for window, (*scores, label, cause) in zip(itertools.count(first_window), rows)
        ]

    def capture(self, frames: int) -> NDArray[np.int16]:
        """The next `(frames, channels)` counts from the board's own ADC, without a gap."""
        return self._samples(Request.LIVE, self.status().samples, frames * self.build.channels)

    def trip_record(self) -> NDArray[np.int16]:
        """The `(frames, channels)` counts that led up to the trip."""
        status = self.status()
        if status.cause == Cause.NONE:
            raise DeviceError(f"{self.name} has not tripped, so it holds no record")
        return self._samples(Request.RECORD, 0, status.recorded_samples)

    def events(self, first_event: int = 0) -> EventLog:
        """A feeder monitor's events from that number on, as far as the board still holds them."""
        self.require("production")
        return EventLog.parse(self.link.ask(Request.EVENTS, struct.pack("<I", first_event)))

    def event_record(self, points: int) -> NDArray[np.int16]:
        """The first `(points, channels)` of the last event's record."""
        self.require("production")
        return self._samples(Request.EVENT_RECORD, 0, points * self.build.channels)

    def _samples(self, request: Request, first: int, count: int) -> NDArray[np.int16]:
        channels = self.build.channels
        step = BLOCK_SAMPLES // channels * channels
        spans = (
            struct.pack("<IH", (first + at) % 2**32, min(step, count - at)) for at in range(0, count, step)
        )

        def join(blocks: list[bytes]) -> NDArray[np.int16]:
            nothing = np.empty((0, channels), np.int16)
            return np.concatenate([nothing, *(unpack_samples(block, channels) for block in blocks)])

        return _collect(self.link.ask_each(request, spans), join)


def _open(
    build: Build, target: str, qemu_options: Sequence[str]
) -> tuple[AbstractContextManager[Port], float]:
    if target in ("host", "qemu"):
        name = "QEMU" if target == "qemu" else "the host build"
        command = [*emulator_command(build, target), *(qemu_options if target == "qemu" else ())]
        return process_port(command, build.baud, name), _PROCESS_TIMEOUT_S
    url = only_port() if target == "auto" else target
    return closing(Port(url, build.baud, url)), _BOARD_TIMEOUT_S


@contextmanager
def connect(
    device_json: Path,
    target: str,
    *,
    drive_trip_pin: bool = False,
    timeout_s: float | None = None,
    qemu_options: Sequence[str] = (),
) -> Iterator[Device]:
    """Open `target`: "host", "qemu", a serial port, a pyserial URL, or "auto" for the one board plugged in.

    A HIL image leaves the trip pin low unless `drive_trip_pin`. A device that gives no valid reply for
    `timeout_s` counts as lost.
    """
    build = Build.read(device_json)
    opening, default_timeout_s = _open(build, target, qemu_options)
    with opening as port:
        device = Device(Link(port, timeout_s or default_timeout_s), build, drive_trip_pin)
        if device.image == "hil":
            device.reset()
        yield device
