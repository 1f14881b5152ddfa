"""Following a production board's verdicts and trips as they happen."""

import csv
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from arcforge.bench.events import EventNews
from arcforge.files import require_new
from arcforge.recordings.manifest import as_cell
from arcforge_codegen.description import Detector
from arcforge_hil import Cause, Device, DeviceReset, LiveVerdict

_POLL_S = 0.05


@dataclass(frozen=True)
class Notice:
    """Anything but a verdict: the first state, a trip, a fault, a reset, missed verdicts, an event."""

    text: str


class _Run:
    """What has been reported since the board's last reset."""

    def __init__(self, first_window: int, detector: Detector | None) -> None:
        self.news = EventNews(detector) if detector and detector.severities else None
        self.window = first_window
        self.cause: Cause | None = None
        self.causes_seen: frozenset[Cause] = frozenset()

    def _note(self, cause: Cause) -> Iterator[Notice]:
        if self.cause is None or (self.cause == Cause.NONE and cause != Cause.NONE):
            self.cause = cause
            yield Notice("protecting" if cause == Cause.NONE else f"tripped: {cause}")

    def catch_up(self, device: Device) -> Iterator[LiveVerdict | Notice]:
        status = device.status()
        if self.cause is None:
            yield from self._note(status.cause)
        while 0 < (status.windows - self.window) % 2**32 < 2**31:
            verdicts = device.verdicts(self.window)
            if missed := verdicts[0].window - self.window:
                yield Notice(f"missed {missed} verdicts")
            for verdict in verdicts:
                yield verdict
                yield from self._note(verdict.cause)
            self.window = verdicts[-1].window + 1
        yield from self._note(status.cause)  # A fault may have stopped the verdicts too.
        for other in sorted(status.causes_seen - self.causes_seen - {status.cause}):
            yield Notice(f"also: {other}")
        self.causes_seen = status.causes_seen
        if self.news:
            yield from map(Notice, self.news.catch_up(device))


def watch(
    device: Device, keep_going: Callable[[], bool], detector: Detector | None = None
) -> Iterator[LiveVerdict | Notice]:
    """All that the board decides from now on, through its resets. A monitor's `detector` adds events."""
    run = _Run(device.status().windows, detector)
    while True:
        try:
            yield from run.catch_up(device)
        except DeviceReset:
            yield Notice("reset")
            device.handshake()
            run = _Run(0, detector)
            continue
        if not keep_going():
            return
        time.sleep(_POLL_S)


def monitor(
    device: Device,
    keep_going: Callable[[], bool],
    say: Callable[[str], None],
    log: Path | None = None,
    detector: Detector | None = None,
) -> None:
    """`say` each notice and each change of verdict, and write every one to the new CSV `log` as it comes."""
    build = device.build
    device.require("production")
    with ExitStack() as stack:
        write: Callable[[list[object]], object] = len
        if log:
            require_new(log)
            write = csv.writer(stack.enter_context(log.open("x", 1, "utf-8", newline=""))).writerow
        write(["clock", "board_time_s", "event", "label", *(f"score {name}" for name in build.classes)])
        label = None
        for event in watch(device, keep_going, detector):
            clock = datetime.now().astimezone().isoformat(timespec="milliseconds")
            if isinstance(event, Notice):
                write([clock, "", event.text])
                say(f"{clock}  {event.text}")
                continue
            board_s = (event.window + 1) * build.window_frames / build.rate_hz
            name = build.classes[event.label]
            write([clock, f"{board_s:.4f}", "verdict", as_cell(name), *event.scores])
            if event.label != label and not (detector and detector.severities):
                say(f"{clock}  {name}, at {board_s:.3f} s on the board")
            label = event.label
