"""The simulators' output as labelled captures. Each has its own circuit, and so is its own group."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from arcforge.datasets.captures import UNLABELLED, Capture, CaptureSet, Intervals, intervals
from arcforge.simulation import feeder, measurement
from arcforge.simulation.feeder.recordings import CYCLE_FRAMES, current
from arcforge.simulation.measurement import MeasurementChain, Purpose
from arcforge.simulation.scenarios import training_circuit
from arcforge_codegen.description import Adc

CAPTURE_HALF_CYCLES = 32

_OWN_SENSOR_SHARE = 0.3


def arc_intervals(chain: MeasurementChain, arc_amps: NDArray[np.float16]) -> Intervals:
    """From each half-cycle's arc current, which is NaN where it is moot."""
    edges_s, is_moot = np.arange(len(arc_amps) + 1) * chain.window_frames / chain.rate_hz, np.isnan(arc_amps)
    return intervals(edges_s, np.where(is_moot, UNLABELLED, arc_amps > 0), np.where(is_moot, 0, arc_amps))


def captures_of(chain: MeasurementChain) -> CaptureSet:
    return CaptureSet("simulated", chain.adc.channels, chain.adc.bits, chain.rate_hz, chain.mains_hz)


@dataclass(frozen=True)
class BranchCircuits:
    """A capture's name is its loads' families, the main one first, joined by `+`."""

    chain: MeasurementChain
    randomise_sensor: bool

    @property
    def empty(self) -> CaptureSet:
        return captures_of(self.chain)

    def capture(self, number: int) -> Capture:
        chain = self.chain
        dice = chain.dice(Purpose.TRAINING, CAPTURE_HALF_CYCLES * chain.window_frames / chain.rate_hz, number)
        _, circuit = training_circuit(dice)
        any_sensor = self.randomise_sensor and not dice.chance(_OWN_SENSOR_SHARE)
        measured = chain.capture(circuit, dice, any_sensor)
        families = "+".join(appliance.family for appliance in circuit.appliances)
        labels = arc_intervals(chain, self._arc_amps(measured))
        return Capture(number, measured.frames, labels, number, families)

    def _arc_amps(self, measured: measurement.Capture) -> NDArray[np.float16]:
        return measured.arc_amps


class BranchCircuitsWithPauses(BranchCircuits):
    """A series arc's short pauses are labelled as arcing, which only a detector with a memory can learn."""

    def _arc_amps(self, measured: measurement.Capture) -> NDArray[np.float16]:
        return measured.arc_amps_with_pauses


@dataclass(frozen=True)
class FeederEvents:
    """The classes take turns, and each is labelled from its onset on."""

    frames: int
    onsets: range
    adc: Adc
    seed: int

    @classmethod
    def in_windows(cls, frames: int, adc: Adc, seed: int) -> "FeederEvents":
        """Three windows each, with the event at any place among a window's frames, after three cycles."""
        return cls(3 * frames, range(3 * CYCLE_FRAMES, 3 * CYCLE_FRAMES + frames), adc, seed)

    @property
    def empty(self) -> CaptureSet:
        return CaptureSet("simulated", self.adc.channels, self.adc.bits, feeder.RATE_HZ, feeder.MAINS_HZ)

    def capture(self, number: int) -> Capture:
        rng, label = np.random.default_rng([self.seed, number]), number % len(feeder.CLASSES)
        onset = int(rng.integers(self.onsets.start, self.onsets.stop))
        counts = self.adc.counts(current(rng, label, self.frames, onset))[:, None]
        labels = intervals(np.array([onset, self.frames]) / feeder.RATE_HZ, label)
        return Capture(number, counts, labels, number, f"simulated {feeder.CLASSES[label]}")
