"""Captures as a staged network's examples: what the device's C makes of them, and when it must trip."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arcforge.datasets.captures import UNLABELLED, Capture, CaptureSet
from arcforge.datasets.simulated import arc_intervals, captures_of
from arcforge.simulation.measurement import MeasurementChain, Purpose
from arcforge.simulation.scenarios import BASIC_MIX, WIDE_MIX, training_circuit, wide_capture
from arcforge.standards import Standard
from arcforge_codegen.host import HostFrontEnd

TRIP_HALF_CYCLES = 96
VALIDATION_STREAM, TEST_STREAM, FIRST_TRAINING_STREAM = range(3)

# Most of a standard's trials are of this kind, and nothing hides it, so a miss weighs more.
_PLAINEST_ARC, _PLAINEST_WEIGHT = "arc on a lone heater", 6.0
# Masked arcs and the same loads without one take the longest to learn, and most false trips are at home.
_EMPHASIS = {
    _PLAINEST_ARC: 5,
    "parallel arc": 3,
    "masked arc": 9,
    "load beside a heater": 4,
    "arc behind a load": 2.5,
}
_WIDE_EMPHASIS = {"household": 2.5, "wide household": 1.3, "arc beside a heavy load": 1.6}
_TRAINING_MIX = {
    row: share * (_EMPHASIS.get(row.name, 1.5) if row in BASIC_MIX else _WIDE_EMPHASIS.get(row.name, 1))
    for row, share in WIDE_MIX.items()
}
# A standard that counts half-cycles needs the first and last of each burst right.
_TRAINING_MIX |= {
    replace(row, sputtering=1, already_arcing=0, energised=0): 0.03
    for row in BASIC_MIX
    if row.name == _PLAINEST_ARC
}
_HEALTHY_MIX = {row: share for row, share in WIDE_MIX.items() if row.kind in ("healthy", "next-door")}
# Besides those that the wide choice of sensors gives it.
_OWN_SENSOR_SHARE = 0.35

# A switch that opens draws an arc for one half-cycle, which must not trip.
_HARMLESS_WINDOWS = 1
_FEWEST_WINDOWS = 4
# An arc that burns in fewer of the half-cycles that its limit allows gets longer.
_LEAST_SHARE = 0.3
# Limits go by the current without the arc, of which an arc leaves about this much.
_CURRENT_UNDER_ARC = 0.75
_CURRENT_UNDER_PARALLEL_ARC = 0.5


@dataclass(frozen=True)
class WideCircuits:
    """Fresh circuits by number. A capture's name is its row of the mix, and streams share no circuit."""

    chain: MeasurementChain
    randomise_sensor: bool
    stream: int
    healthy: bool = False

    @property
    def empty(self) -> CaptureSet:
        return captures_of(self.chain)

    def capture(self, number: int) -> Capture:
        chain = self.chain
        mix = _HEALTHY_MIX if self.healthy else _TRAINING_MIX
        duration_s = (TRIP_HALF_CYCLES + 0.01) * chain.window_frames / chain.rate_hz
        dice = chain.dice(Purpose.TRAINING, duration_s, self.stream, number)
        scenario, circuit = training_circuit(dice, mix)
        is_own = not self.randomise_sensor or dice.chance(_OWN_SENSOR_SHARE)
        measured = chain.capture(circuit, dice) if is_own else wide_capture(chain, circuit, dice)
        labels = arc_intervals(chain, measured.arc_amps)
        return Capture(number, measured.frames, labels, number, scenario.name)


@dataclass(frozen=True)
class Deadlines:
    standard: Standard
    volts: float
    window_s: float
    delay_s: float
    """All the time that is spent outside the detector."""

    def _last_window(self, arcs: NDArray[np.int64], amps: float, windows: int) -> tuple[int, float]:
        """The last in which to trip, and how much that matters, from 0 to 1."""
        table, parallel = self.standard.break_times(self.volts), self.standard.parallel
        if table is None or len(arcs) < _FEWEST_WINDOWS:
            return 0, 0.0
        if parallel and amps >= _CURRENT_UNDER_PARALLEL_ARC * parallel.amps[0]:
            limit = min(parallel.half_cycles)
            if len(arcs) < limit or (arcs[limit - 1] - arcs[0]) * self.window_s > self.standard.span_s:
                return 0, 0.0
            return int(max(arcs[limit - 1] + 1 - math.ceil(self.delay_s / self.window_s), arcs[2])), 1.0
        load_a = amps / _CURRENT_UNDER_ARC
        allowed = max(int((table.limit_s(load_a) - self.delay_s) / self.window_s), 1)
        seen = min(allowed, windows - arcs[0])
        needed = max(_FEWEST_WINDOWS, int(_LEAST_SHARE * seen))
        if len(arcs) < needed:
            return 0, 0.0
        # An arc below the table, or one that the capture cuts short, may go unseen at a lower price.
        weight = (seen / allowed * min(1, load_a / table.amps[0])) ** 2
        return int(max(arcs[0] + allowed - 1, arcs[needed - 1])), weight

    def targets(
        self, labels: NDArray[np.int8], arc_amps: NDArray[np.float16]
    ) -> tuple[NDArray[np.int8], float]:
        """-1 in windows that must not trip, 1 in those of which one must, and the weight of the latter."""
        is_arc = labels == 1
        is_early = is_arc.cumsum() <= _HARMLESS_WINDOWS
        trips = -(is_early & (labels != UNLABELLED)).astype(np.int8)
        amps = float(np.percentile(arc_amps[is_arc].astype(float), 75)) if is_arc.any() else 0.0
        last, weight = self._last_window(np.flatnonzero(is_arc), amps, len(labels))
        trips[: last + 1][~is_early[: last + 1]] = weight > 0
        return trips, weight


class TripExample(NamedTuple):
    """The arrays have a row for each window. A short capture ends in rows that ask for nothing."""

    traces: NDArray[np.int8]
    features: NDArray[np.int8]
    mains: NDArray[np.float32]
    """Whether it is of the 120 V kind, and whether it is 60 Hz."""
    arcs: NDArray[np.int8]
    """1 for an arc, -1 for none, and 0 where it is not known."""
    trips: NDArray[np.int8]
    weight: np.float32
    """Of a miss. It is 1 or more if the standard sets this arc a limit within the capture."""
    number: int
    taught: NDArray[np.float32] | None = None
    """A larger network's logits."""


@dataclass(frozen=True)
class TripSource:
    """One kind of project: its circuits, its front end and its limits."""

    circuits: WideCircuits
    front_end: HostFrontEnd
    scale: Callable[[NDArray[np.int16]], NDArray[np.int8]]
    deadlines: Deadlines
    absent_values: int = 0
    """Zeros at the end of each place, where the network also learns from projects with more channels."""

    @property
    def mains(self) -> NDArray[np.float32]:
        chain = self.circuits.chain
        return np.array([chain.mains_v < 170, chain.mains_hz == 60], np.float32)

    def example(self, capture: Capture) -> TripExample:
        rows, traces = self.front_end.features_and_traces(capture.counts)
        features = self.scale(rows)
        if self.absent_values:
            traces = np.pad(traces, [(0, 0), (0, 0), (0, self.absent_values)])
        labels, arc_amps = self.circuits.empty.window_labels(capture, self.circuits.chain.window_frames)
        trips, weight = self.deadlines.targets(labels, arc_amps)
        if weight == 1 and capture.name == _PLAINEST_ARC:
            weight = _PLAINEST_WEIGHT
        arcs = np.where(labels == UNLABELLED, 0, 2 * labels - 1).astype(np.int8)
        if (missing := TRIP_HALF_CYCLES - len(labels)) > 0:
            traces, features, arcs, trips = (
                np.pad(rows, [(0, missing)] + [(0, 0)] * (rows.ndim - 1))
                for rows in (traces, features, arcs, trips)
            )
        return TripExample(traces, features, self.mains, arcs, trips, np.float32(weight), capture.number)
