"""A project's mains and measuring chain: what turns a circuit into ADC counts and labels."""

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from arcforge.simulation.circuit import Circuit
from arcforge.simulation.dice import Dice, Series
from arcforge.simulation.gap import BRIDGED, OPEN
from arcforge.simulation.sensor import Sensor, mounted, mounted_divider, random_divider, random_sensor, sense
from arcforge.simulation.solver import Solution, solve
from arcforge_codegen.description import Adc, Channel

_SOLVER_HZ = 100_000
_LEAST_LABELLED_A = 0.5
_LONGEST_PAUSE = 10
# An ignition needs about this long to show through a slow sensor.
_IGNITION_DELAY_S = 4e-4


class Purpose(IntEnum):
    """Each purpose has its own random streams, so no check meets a circuit that training saw."""

    TRAINING = 0
    EXAMPLE = 1
    VERIFICATION = 2
    SOAK = 3
    WIDE_SOAK = 4


@dataclass(frozen=True)
class Capture:
    counts: NDArray[np.int16]
    """`(frames,)` of the current alone, or else `(frames, channels)`."""
    ignitions_s: NDArray[np.float64]
    """When each arcing half-cycle of the protected circuit began."""
    arc_amps: NDArray[np.float16]
    """The RMS current of the arc in each window: 0 where there is none, NaN where it is moot."""
    arc_amps_with_pauses: NDArray[np.float16]
    """The same with a series arc's short pauses labelled as arcing, which suits a detector with a memory."""

    @property
    def frames(self) -> NDArray[np.int16]:
        """The counts as `(frames, channels)`, however many channels there are."""
        return self.counts.reshape(len(self.counts), -1)


@dataclass(frozen=True)
class MeasurementChain:
    mains_v: float
    mains_hz: float
    rate_hz: int
    window_frames: int
    adc: Adc
    """Its channels are the current, then the voltage if there is a `divider`, then any auxiliary ones."""
    sensor: Sensor
    seed: int
    divider: Sensor | None = None
    """The voltage's sensor."""

    @property
    def voltage(self) -> bool:
        return self.divider is not None

    def dice(self, purpose: Purpose, duration_s: float, *key: int) -> Dice:
        seeds = np.random.SeedSequence(self.seed, spawn_key=(purpose, *key))
        return Dice(np.random.default_rng(seeds), self.mains_v, self.mains_hz, duration_s)

    def with_noise(self, counts: float) -> "MeasurementChain":
        """The same chain with at least this much RMS noise at its ADC."""

        def noisy(sensor: Sensor, channel: int) -> Sensor:
            least = counts * float(self.adc.units_per_count[channel])
            return replace(sensor, noise_a=max(sensor.noise_a, least))

        return replace(self, sensor=noisy(self.sensor, 0), divider=self.divider and noisy(self.divider, 1))

    def capture(self, circuit: Circuit, dice: Dice, any_sensor: bool = False) -> Capture:
        """Solve `circuit` and measure it with the project's sensor, or with a random one."""
        solver_hz = self.rate_hz * math.ceil(_SOLVER_HZ / self.rate_hz)
        solution = solve(circuit, solver_hz, dice.rng, self.voltage)
        if any_sensor:
            sensor = random_sensor(dice, self.sensor, self.rate_hz, 2 * float(np.std(solution.amperes)))
        else:
            sensor = mounted(dice, self.sensor)
        values = sense(solution.amperes, solver_hz, self.rate_hz, sensor, dice.rng)
        if len(self.adc.channels) > 1:
            # Dice of their own leave the current, and all that is drawn later, as they are without them.
            apart, columns = replace(dice, rng=dice.rng.spawn(1)[0]), [values]
            if self.divider:
                divider = (random_divider if any_sensor else mounted_divider)(apart, self.divider, sensor)
                columns.append(sense(solution.volts, solver_hz, self.rate_hz, divider, apart.rng))
            columns += [_background(each, apart, len(values)) for each in self.adc.channels[len(columns) :]]
            values = np.column_stack(columns)
        counts = self.adc.counts(values)

        windows = len(counts) // self.window_frames
        arcing = (solution.arc_rms_a >= _LEAST_LABELLED_A) & ~np.isnan(solution.ignition_s)
        arcing &= not circuit.gap_next_door
        labels = _labels(circuit, solution, arcing, self.window_frames / self.rate_hz, windows)
        return Capture(counts, solution.ignition_s[arcing], *labels)


def _background(auxiliary: Channel, dice: Dice, frames: int) -> NDArray[np.float32]:
    """A level that healthy recordings had, with their noise, whether or not this circuit arcs.

    So no physics is invented, a quiet channel proves nothing, and only recordings say what more means.
    """
    level = dice.uniform(auxiliary.healthy_low, auxiliary.healthy_high)
    return level + auxiliary.healthy_noise * dice.rng.standard_normal(frames, np.float32)


def _pauses(arcing: NDArray[np.bool_], rms_a: NDArray[np.float64], bridged: NDArray[np.bool_]) -> Series:
    """In each half-cycle of a short pause, the RMS current from the ignition before it to the next.

    A rectifier ignites its gap only once its capacitor has sagged, which may take several half-cycles.
    """
    amps = np.zeros(len(arcing))
    for last, following in pairwise(np.flatnonzero(arcing).tolist()):
        if 1 < following - last <= _LONGEST_PAUSE and not bridged[last:following].any():
            amps[last + 1 : following] = rms_a[last] / math.sqrt(following - last)
    return amps


def _labels(
    circuit: Circuit, solution: Solution, arcing: NDArray[np.bool_], window_s: float, windows: int
) -> NDArray[np.float16]:
    """Each window's arc current: a row without the arc's pauses, and a row with them."""
    labels = np.zeros((2, windows), np.float16)
    if circuit.gap is None or not arcing.any():
        return labels

    def mark(places: Series, amps: Series, chosen: NDArray[np.bool_], rows: slice = np.s_[:]) -> None:
        chosen = chosen & (places >= 0) & (places < windows)
        labels[rows, places[chosen].astype(int)] = amps[chosen]

    # In the midst of a series arc, a missed half-cycle belongs to the arc and a feeble one is moot.
    bridged = circuit.gap.restrike_v == BRIDGED
    if bridged[0]:
        after_arc = np.convolve(arcing, np.ones(4))[: len(arcing)] > 0
        middles = circuit.supply.half_cycle_starts_s() / window_s + 0.5
        mark(middles, np.full(len(arcing), np.nan), after_arc & ~bridged)
        pause_amps = _pauses(arcing, solution.arc_rms_a, bridged)
        mark(middles, pause_amps, pause_amps > 0, rows=np.s_[1:])
        mark(middles, np.roll(solution.arc_rms_a, 1), np.roll(arcing, 1) & (circuit.gap.restrike_v == OPEN))
    # One window for each ignition, and any that lies between two ignitions of an unbroken run.
    ignitions = np.floor((solution.ignition_s + _IGNITION_DELAY_S) / window_s)
    skipped = arcing & np.roll(arcing, 1) & (ignitions - np.roll(ignitions, 1) == 2)
    mark(ignitions - 1, solution.arc_rms_a, skipped)
    mark(ignitions, solution.arc_rms_a, arcing)
    return labels
