"""Recordings from a production board's own ADC, and their rows in a manifest."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from arcforge.bench.waveform_files import write_timed_csv
from arcforge.errors import InputError
from arcforge.files import require_new, write_file
from arcforge.recordings.new_rows import with_rows
from arcforge_hil import Build, Device, DeviceError
from arcforge_hil.protocol import baud_to_stream

_USABLE_SHARE = 0.95  # of the port's speed


@dataclass(frozen=True)
class Row:
    """Where a recording is to be listed, and as what."""

    manifest: Path
    label: str
    group: str

    def check(self) -> None:
        if not self.label.strip() or not self.group.strip():
            raise InputError("a manifest's row needs a label and a group")
        with_rows(self.manifest, [{"label": self.label, "group": self.group}])

    def add(self, recording: Path, channels: Sequence[str]) -> None:
        cells = {"label": self.label, "group": self.group, "channel": "+".join(channels)}
        write_file(self.manifest, with_rows(self.manifest, [{"file": recording, **cells}]))


def next_free_name(folder: Path, stem: str, suffix: str = ".csv") -> Path:
    names = (folder / f"{stem}-{number:03}{suffix}" for number in itertools.count(1))
    return next(name for name in names if not name.exists())


def _columns(build: Build) -> dict[str, str]:
    """Each channel's heading, by its name."""
    if build.trips and build.channels == 1:
        return {"CH1": "CH1"}
    return {each.name: f"{each.name} ({each.unit})" if each.unit else each.name for each in build.inputs}


def _if_too_slow(counts: NDArray[np.int16], build: Build) -> str:
    needed = baud_to_stream(counts[-build.rate_hz :], build.rate_hz)
    if needed < _USABLE_SHARE * build.baud:
        return ""
    return f"\nThis input takes {needed:,.0f} baud, and the port has {build.baud:,}; raise board.baud"


def capture(device: Device, path: Path, seconds: float | None, row: Row | None = None) -> float:
    """Write the next `seconds` of input to the new CSV `path`, or with None what led up to the trip.

    Values are in each channel's unit. Returns the length in seconds. If the link fails, the file holds what
    had arrived, and gets no row.
    """
    build = device.build
    columns = _columns(build)
    if seconds is not None and not 2 / build.rate_hz <= seconds <= 600:
        raise InputError(f"a capture lasts from two samples to 600 s, not {seconds:g} s")
    if path.suffix.lower() != ".csv":
        raise InputError(f"{path}: a capture is a CSV file, so its name must end in .csv")
    require_new(path)
    if row:
        row.check()

    def save(counts: NDArray[np.int16]) -> float:
        write_timed_csv(path, counts * build.units_per_count, build.rate_hz, [*columns.values()])
        return len(counts) / build.rate_hz

    try:
        counts = device.trip_record() if seconds is None else device.capture(round(seconds * build.rate_hz))
    except DeviceError as error:
        if error.partial is not None and len(error.partial):
            slow = "" if seconds is None else _if_too_slow(error.partial, build)
            error.args = (f"{error}{slow}\nThe first {save(error.partial):g} s are in {path}",)
        raise
    if not len(counts):
        raise DeviceError(f"{device.name} tripped before it took a sample ({device.status().cause})")
    length_s = save(counts)
    if row:
        row.add(path, [*columns])
    return length_s
