"""What a device reports."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from arcforge_hil.build import Build
from arcforge_hil.protocol import Cause

_ALARMS = ("a permanent fault", "repeated incipient faults")
_LOG_HEAD = struct.Struct("<B5I")


@dataclass(frozen=True)
class Windows:
    """A row for each window. Ticks are in the device's `tick_unit`, and 0 where it has none."""

    features: NDArray[np.int16]
    scores: NDArray[np.int8]
    labels: NDArray[np.uint8]
    tripped: NDArray[np.bool_]
    push_ticks: NDArray[np.int64]
    extract_ticks: NDArray[np.int64]
    classify_ticks: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.labels)

    @classmethod
    def parse(cls, replies: Sequence[bytes], build: Build) -> "Windows":
        layout = [
            ("features", "<i2", (len(build.features),)),
            ("scores", "i1", (len(build.classes),)),
            ("labels", "u1"),
            ("tripped", "?"),
            ("ticks", "<u4", (3,)),
        ]
        rows = np.frombuffer(b"".join(replies), np.dtype(layout))
        verdicts = (rows[name].copy() for name in ("features", "scores", "labels", "tripped"))
        return cls(*verdicts, *rows["ticks"].T.astype(np.int64))


@dataclass(frozen=True)
class Status:
    """A production board's state. Its counts run from reset, modulo 2**32."""

    cause: Cause
    """Of the trip; `Cause.NONE` if there has been none."""
    causes_seen: frozenset[Cause]
    """That one, and all that have followed."""
    windows: int
    samples: int
    recorded_samples: int
    self_tests_passed: int
    worst_delay_frames: int
    """From the end of a window to its verdict."""


@dataclass(frozen=True)
class LiveVerdict:
    """One window of a production board's own input."""

    window: int
    scores: tuple[int, ...]
    label: int
    cause: Cause


@dataclass(frozen=True)
class LiveEvent:
    """One that a feeder monitor found in its own input."""

    windows: int
    """Since reset, up to the one in which it was judged."""
    age_points: int
    """From its start to that window's end, at 64 points a cycle."""
    label: int
    confidence_percent: int
    unfamiliar: bool
    phase: int
    """From 1, or 0 if the channels cannot tell."""


@dataclass(frozen=True)
class EventLog:
    """A feeder monitor's, since reset."""

    alarms: frozenset[str]
    total: int
    incipient: tuple[int, ...]
    """Their count for each value of `LiveEvent.phase`."""
    events: list[LiveEvent]
    """The latest of the `total`, oldest first."""

    @classmethod
    def parse(cls, reply: bytes) -> "EventLog":
        raised, total, *incipient = _LOG_HEAD.unpack_from(reply)
        alarms = frozenset(name for bit, name in enumerate(_ALARMS) if raised >> bit & 1)
        events = [LiveEvent(*row) for row in struct.iter_unpack("<IHBB?B", reply[_LOG_HEAD.size :])]
        return cls(alarms, total, tuple(incipient), events)
