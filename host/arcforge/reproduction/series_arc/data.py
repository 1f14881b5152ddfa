"""The paper's bench in simulation: one appliance of each of five kinds, healthy and behind an arc."""

from dataclasses import astuple, dataclass, field
from functools import partial
from itertools import count, product

import numpy as np
from numpy.typing import NDArray

from arcforge.datasets.splits import Mask, Split
from arcforge.parallel import parallel_map
from arcforge.recipes.series_arc.settings import SensorSettings
from arcforge.reproduction.splits import dealt
from arcforge.simulation.circuit import Appliance, Circuit
from arcforge.simulation.dice import Dice
from arcforge.simulation.loads import FAMILIES
from arcforge.simulation.measurement import MeasurementChain, Purpose
from arcforge.simulation.parts import draw_appliance, draw_gap, draw_supply
from arcforge.simulation.scenarios import LEAST_ARC_A
from arcforge.simulation.sensor import Sensor
from arcforge_codegen.description import Adc

CLASSES = ("normal", "arc")
RATINGS_A = {
    "heater": 8.7,
    "induction-cooker": 8.0,
    "computer": 2.0,
    "microwave-oven": 5.5,
    "vacuum-cleaner": 5.2,
}
RATE_HZ, MAINS_HZ, CYCLE_FRAMES = 50_000, 50, 1000
CYCLES_EACH = 5
"""Taken from each recording."""

_DEFAULT = SensorSettings()
ADC = Adc.of_current(_DEFAULT.adc_bits, _DEFAULT.full_scale_a)
CHAIN = MeasurementChain(
    230.0, MAINS_HZ, RATE_HZ, CYCLE_FRAMES // 2, ADC, Sensor(_DEFAULT.bandwidth_hz, _DEFAULT.noise_a), 0
)

_CASES = list(product(RATINGS_A, range(len(CLASSES))))
_SETTLING_CYCLES, _RECORDED_CYCLES = 4, 14
_TEST_SHARE = 0.2
_JOB_RECORDINGS = 100


@dataclass(frozen=True)
class _OneAppliance(Dice):
    """Takes single values from `design`, so that only what changes over time differs between recordings."""

    design: Dice

    def uniform(self, low: float, high: float) -> float:
        return self.design.uniform(low, high)

    def log_uniform(self, low: float, high: float) -> float:
        return self.design.log_uniform(low, high)

    def chance(self, probability: float) -> bool:
        return self.design.chance(probability)


def bench_appliance(dice: Dice, load: str) -> Appliance:
    design = CHAIN.dice(Purpose.TRAINING, dice.duration_s, list(RATINGS_A).index(load), 0)
    fixed = _OneAppliance(dice.rng, dice.volts, dice.hz, dice.duration_s, design)
    # The paper's vacuum cleaner draws a triangular wave with no rest at zero, so it has no phase control.
    knob = {"turned_up": True} if FAMILIES[load].has_knob else {}
    return Appliance(load, FAMILIES[load].build(fixed, RATINGS_A[load], **knob))


def _record(unseen: bool, index: int) -> NDArray[np.int16]:
    load, is_arc = _CASES[index % len(_CASES)]
    for attempt in count():
        dice = CHAIN.dice(Purpose.TRAINING, _RECORDED_CYCLES / MAINS_HZ, unseen, index, attempt)
        appliance = (
            draw_appliance(dice, load, LEAST_ARC_A, as_sold=True) if unseen else bench_appliance(dice, load)
        )
        appliance.behind_gap = True
        circuit = Circuit(draw_supply(dice), [appliance], dice.duration_s)
        if is_arc:
            circuit.gap = draw_gap(dice, circuit.supply, onset_s=-1.0)
        capture = CHAIN.capture(circuit, dice)
        # No arc burns in a cycle that is bridged, or that the load skips.
        arcing = np.fmax(capture.arc_amps[::2], capture.arc_amps[1::2]) > 0
        taken = _SETTLING_CYCLES + np.flatnonzero(arcing[_SETTLING_CYCLES:] == is_arc)[:CYCLES_EACH]
        if len(taken) == CYCLES_EACH:
            break
    return capture.counts.reshape(-1, CYCLE_FRAMES)[taken]


def _record_all(unseen: bool, indices: range) -> NDArray[np.int16]:
    return np.concatenate([_record(unseen, index) for index in indices])


@dataclass(frozen=True)
class Bench:
    """Recordings take turns through each load, healthy and arcing. Arrays have an entry for each cycle."""

    cycles: int
    unseen: bool = False
    """Whether each recording has an appliance of its own, in place of the bench's."""

    @property
    def recordings(self) -> NDArray[np.int64]:
        return np.arange(self.cycles) // CYCLES_EACH

    @property
    def labels(self) -> NDArray[np.int64]:
        return self.recordings % len(CLASSES)

    @property
    def loads(self) -> NDArray[np.str_]:
        return np.array([load for load, _ in _CASES])[self.recordings % len(_CASES)]

    @property
    def by_recording(self) -> Split:
        return Split.in_turns(self.cycles, CYCLES_EACH * len(_CASES), _TEST_SHARE)

    def simulate(self, workers: int | None = None) -> NDArray[np.int16]:
        """ADC counts, with a row for each cycle."""
        indices = range(self.cycles // CYCLES_EACH)
        jobs = [indices[at : at + _JOB_RECORDINGS] for at in indices[::_JOB_RECORDINGS]]
        work = partial(_record_all, self.unseen)
        return np.concatenate(list(parallel_map(work, jobs, "Simulating the bench", workers)))


@dataclass(frozen=True)
class Cycles:
    """Simulated or measured. Arrays have an entry for each cycle."""

    counts: NDArray[np.int16]
    labels: NDArray[np.int64]
    adc: Adc
    mains_hz: int
    splits: list[Split]
    description: str
    loads: dict[str, Mask] = field(default_factory=dict)
    unseen: Mask | None = None
    """Those of further appliances, which are in no part of any split."""

    @property
    def by_window(self) -> list[Split]:
        order = np.arange(len(self.labels))
        dealable = order if self.unseen is None else order[: np.argmax(self.unseen)]
        np.random.default_rng(0).shuffle(dealable)
        return dealt(self.splits, order)


def simulated(cycles: int, unseen_cycles: int, workers: int | None) -> Cycles:
    bench, others = Bench(cycles), Bench(unseen_cycles, unseen=True)
    split = bench.by_recording
    description = (
        f"Ours are {cycles:,} cycles from {cycles // CYCLES_EACH:,} simulated recordings of five appliances: "
        f"{split.train.sum():,} to train on, {split.validation.sum():,} to choose the weights, and "
        f"{split.test.sum():,} to test. Another {unseen_cycles:,} are of appliances that training never saw."
    )
    loads = np.concatenate([bench.loads, others.loads])
    return Cycles(
        np.concatenate([bench.simulate(workers), others.simulate(workers)]),
        np.concatenate([bench.labels, others.labels]),
        ADC,
        MAINS_HZ,
        [Split(*(np.pad(part, (0, unseen_cycles)) for part in astuple(split)))],
        description,
        {load: loads == load for load in RATINGS_A},
        np.arange(len(loads)) >= cycles,
    )
