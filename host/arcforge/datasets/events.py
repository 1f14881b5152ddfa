"""Streams from simulated feeders, and the records that a monitor's trigger frames in them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcforge.recordings.records import cut_record
from arcforge.simulation import feeder
from arcforge.simulation.dice import Dice
from arcforge.simulation.feeder import recorder
from arcforge.simulation.feeder.recordings import CYCLE_FRAMES, FRAMES_BEFORE_TRIGGER, current, with_noise
from arcforge.simulation.feeder.three_phase import EVENTS, NEUTRALS, SETTLED_CYCLES, Feeder, Waveforms
from arcforge_codegen.description import Adc
from arcforge_codegen.front_ends.event import (
    CYCLE_POINTS,
    CYCLES_AFTER_TRIGGER,
    ROWS,
    WINDOW_CYCLES,
    EventFrontEnd,
)
from arcforge_codegen.host import HostFrontEnd

UNFAMILIAR = len(feeder.CLASSES)
"""The kind of an example that is of none of the feeder's classes."""

_LASTING = (feeder.CONSTANT_IMPEDANCE, feeder.INRUSH)
_MAINS_HZ = 50  # A feeder is drawn in cycles and reactances, so it stands for either mains.
_ODDITY_SHARE = 0.07
# Of a change over the trigger's threshold, in sixteenths. Below this an event is lost in the sensors' errors.
_LEAST_STRENGTH = 22


@dataclass(frozen=True)
class EventExamples:
    inputs: NDArray[np.int8]
    """`(examples, rows, columns)`, with the report blanked as the network gets it."""
    kinds: NDArray[np.int64]
    numbers: NDArray[np.int64]
    """Of the feeder or recording."""

    def __len__(self) -> int:
        return len(self.kinds)

    def __getitem__(self, chosen: Any) -> "EventExamples":
        return EventExamples(self.inputs[chosen], self.kinds[chosen], self.numbers[chosen])

    @classmethod
    def of(
        cls, front_end: EventFrontEnd, found: Sequence[tuple[NDArray[np.int16], int, int]]
    ) -> "EventExamples":
        """From each example's features, kind and number."""
        rows = np.array([row for row, _, _ in found], np.int16).reshape(-1, len(front_end.feature_names))
        rows[:, list(front_end.report.values())] = 0
        kinds, numbers = np.array([each[1:] for each in found], np.int64).reshape(-1, 2).T
        return cls(rows.astype(np.int8).reshape(-1, ROWS, front_end.input_channels), kinds, numbers)

    @classmethod
    def joined(cls, parts: Sequence["EventExamples"]) -> "EventExamples":
        return cls(
            *(np.concatenate(arrays) for arrays in zip(*(vars(part).values() for part in parts), strict=True))
        )


def ending(counts: NDArray[np.int16], front_end: EventFrontEnd) -> NDArray[np.int16]:
    """A stream's last cycle, repeated until any record that began in the stream has been judged."""
    cycle = front_end.cycle_frames
    last = counts[-math.ceil(2 * cycle) :]
    frames = math.ceil((CYCLES_AFTER_TRIGGER + WINDOW_CYCLES) * cycle)
    return np.rint(cut_record(last, len(last), frames, cycle)).astype(np.int16)


def trigger_cycles(
    windows: Any, features: NDArray[np.int16], front_end: EventFrontEnd
) -> NDArray[np.float64]:
    """When the records were triggered that ended in these windows, in cycles from the stream's start."""
    ends = (np.asarray(windows) + 1) * front_end.window_frames / front_end.cycle_frames
    return ends - features[..., front_end.report["age"]] / CYCLE_POINTS


def records_in(
    host: HostFrontEnd, counts: NDArray[np.int16], least_cycles: float = 3
) -> list[tuple[float, NDArray[np.int16]]]:
    """The trigger's time in cycles, and the features, of each record of which the stream holds so many."""
    front_end = host.front_end
    assert isinstance(front_end, EventFrontEnd)
    rows = host.features(np.concatenate([counts, ending(counts, front_end)]))
    windows = np.flatnonzero(rows[:, front_end.report["age"]])
    found = zip(trigger_cycles(windows, rows[windows], front_end), rows[windows], strict=True)
    return [(at, row) for at, row in found if at < len(counts) / front_end.cycle_frames - least_cycles]


@dataclass(frozen=True)
class Stream:
    counts: NDArray[np.int16]
    kind: int
    span: tuple[float, float]
    """The event's, in cycles from the stream's start. It may have begun before that."""
    phase: int | None = None
    least_strength: int = 0

    def labelled_records(self, host: HostFrontEnd) -> Iterator[tuple[NDArray[np.int16], int]]:
        """Leaves out those that hold too little of the event to tell its kind."""
        front_end, (start, end) = host.front_end, self.span
        assert isinstance(front_end, EventFrontEnd)
        length = len(self.counts) / front_end.cycle_frames
        for at, row in records_in(host, self.counts):
            is_clear = at > start + 1 or row[front_end.report["strength"]] >= self.least_strength
            seen_until = min(at + CYCLES_AFTER_TRIGGER, length)
            if self.kind == feeder.NORMAL or seen_until < start or at > end + 1.2:
                yield row, feeder.NORMAL
            elif self.kind in (*_LASTING, UNFAMILIAR):
                if is_clear and seen_until > start + 5:
                    yield row, self.kind
            elif (
                is_clear
                and seen_until > end + 0.5
                and not (at > start + 1 and row[front_end.report["continues"]])
            ):
                yield row, self.kind


def _columns(front_end: EventFrontEnd, first_phase: int) -> list[int]:
    """For each channel, its column of a simulated recording."""
    phases = [(first_phase + n) % 3 for n in range(3)]
    columns = dict(zip(front_end.currents, phases, strict=False))
    columns |= dict(zip(front_end.voltages, (recorder.VOLTAGES.start + n for n in phases), strict=False))
    columns |= dict.fromkeys(front_end.residual_current, recorder.RESIDUAL_CURRENT)
    columns |= dict.fromkeys(front_end.residual_voltage, recorder.RESIDUAL_VOLTAGE)
    return [columns[channel] for channel in range(front_end.channels)]


def sensed_counts(
    dice: Dice, waves: Waveforms, sensor: int, front_end: EventFrontEnd, mains_hz: float, first_phase: int = 0
) -> NDArray[np.float64]:
    """From the simulation's start, unrounded. The feeder is of any size, so the ADC is ranged to suit it."""
    samples = recorder.recorded(dice, waves, sensor, front_end.cycle_frames * mains_hz)
    amps, volts = waves.load_amps * dice.log_uniform(5, 100), waves.phase_volts * dice.log_uniform(3.5, 20)
    columns = _columns(front_end, first_phase)
    spans = np.where(np.array(columns) < recorder.VOLTAGES.start, amps, volts)
    for group in (front_end.currents + front_end.residual_current, front_end.voltages):
        for channel in group:
            spans[channel] *= front_end.full_scale[channel] / front_end.full_scale[group[0]]
    return samples[:, columns] * (2 ** (front_end.adc_bits - 1) / spans)


def as_counts(values: NDArray[np.float64], front_end: EventFrontEnd) -> NDArray[np.int16]:
    rail = 2 ** (front_end.adc_bits - 1)
    return np.rint(values.clip(-rail, rail - 1)).astype(np.int16)


def _with_glitch(dice: Dice, values: NDArray[np.float64], at: int, cycle_frames: float) -> None:
    """What fires a trigger on a healthy or a dead feeder: a brief error in one channel."""
    channel = dice.rng.integers(values.shape[1])
    if dice.chance(0.15):
        values[:] = dice.log_uniform(0.2, 10) * dice.rng.standard_normal(values.shape)
    noise = np.diff(values[:at, channel], 2).std() / 2.4
    height = max(values[:at, channel].std() * dice.uniform(0.1, 0.3), noise * dice.uniform(5, 9), 4)
    values[at : at + math.ceil(cycle_frames / dice.uniform(30, 100)), channel] += (
        dice.rng.choice((-1, 1)) * height
    )


def _view(drawn: Feeder, waves: Waveforms, kind: int, front_end: EventFrontEnd, varied: bool) -> Stream:
    dice, cycle, (start, end) = drawn.dice, front_end.cycle_frames, waves.spans[0]
    # Currents alone show little of a fault that lies upstream, or on a phase that has no sensor.
    has_voltage = front_end.voltages or front_end.residual_voltage
    sensor = (
        recorder.DOWNSTREAM if dice.chance(0.45 if has_voltage else 0.2 * (front_end.channels > 1)) else 0
    )
    is_three_phase = 3 in (len(front_end.currents), len(front_end.voltages))
    values = sensed_counts(dice, waves, sensor, front_end, _MAINS_HZ, 0 if is_three_phase else drawn.phase)
    cycle *= _MAINS_HZ / waves.hz
    if varied and kind == feeder.NORMAL and dice.chance(0.4):
        _with_glitch(dice, values, round((start - 0.5) * cycle), cycle)
    elif varied and kind == feeder.NORMAL and dice.chance(0.25):
        # The whole load swells or shrinks, in a step or over some cycles.
        share = np.clip((np.arange(len(values)) / cycle - start) / dice.log_uniform(0.02, 20), 0, 1)
        currents = [*front_end.currents, *front_end.residual_current]
        values[:, currents] *= 1 + share[:, None] * (dice.log_uniform(0.35, 2.5) - 1)
    elif kind == UNFAMILIAR:
        oddity = recorder.ODDITIES[dice.rng.integers(len(recorder.ODDITIES))]
        values, end = recorder.with_oddity(dice, values, oddity, round(start * cycle), cycle), start + 1

    first, last = dice.uniform(SETTLED_CYCLES, start - 1.3), len(values) / cycle
    if varied and kind in _LASTING and last > start + 18 and dice.chance(0.6):
        first = dice.uniform(start - 1, min(last - 13, end - 2, start + (3 if drawn.is_tripped else 99)))
    if varied and dice.chance(0.4):
        last = min(last, max(first, start) + dice.uniform(6, 14))
    if drawn.is_tripped:
        end = start + 10  # After that, it is merely dead.
    counts = as_counts(values[round(first * cycle) : round(last * cycle)], front_end)
    return Stream(counts, kind, (start - first, end - first), drawn.phase, _LEAST_STRENGTH)


def three_phase_streams(
    rng: np.random.Generator,
    front_ends: Sequence[EventFrontEnd],
    varied: bool = True,
    event: str | None = None,
) -> list[Stream]:
    """That event or any, as each of these monitors gets it from sensors of its own.

    Only a `varied` stream may hold an oddity or a glitch, begin in the midst of its event, or end early.
    """
    dice = Dice(rng, 1, _MAINS_HZ, 1)
    drawn_event = dice.pick({name: share for name, (_, share) in EVENTS.items()})
    event, at = event or drawn_event, SETTLED_CYCLES + dice.uniform(2.5, 4)
    kind = UNFAMILIAR if varied and dice.chance(_ODDITY_SHARE) else EVENTS[event][0]
    longer = 14 * (varied and dice.chance(0.5 if kind in _LASTING else 0.1))
    drawn = Feeder.drawn(rng, _MAINS_HZ, math.ceil(at) + 14 + longer, dice.pick(NEUTRALS))
    if kind == UNFAMILIAR:
        drawn.spans.append((at, at))
    else:
        drawn.add(event, at)
    waves = drawn.solved()
    return [_view(drawn, waves, kind, front_end, varied) for front_end in front_ends] if waves.spans else []


def paper_streams(rng: np.random.Generator, kind: int, adc: Adc, count: int) -> Iterator[Stream]:
    """One event on the paper's feeder, at `count` of its levels of noise, in streams of any length."""
    onset = 5 * CYCLE_FRAMES
    counts = adc.counts(current(rng, kind, onset + 14 * CYCLE_FRAMES, onset))[:, None]
    span = slice(onset - FRAMES_BEFORE_TRIGGER, onset - FRAMES_BEFORE_TRIGGER + feeder.RECORD_FRAMES)
    for level in rng.permutation(len(feeder.NOISE_LEVELS_DB))[:count]:
        first = round(rng.uniform(0, 3.6) * CYCLE_FRAMES)
        last = onset + round(rng.uniform(5.3, 9) * CYCLE_FRAMES) if rng.random() < 0.35 else None
        noisy = with_noise(counts, feeder.NOISE_LEVELS_DB[level], adc, rng, span)[first:last]
        start = (onset - first) / CYCLE_FRAMES
        yield Stream(noisy, kind, (start, start + (math.inf if kind in _LASTING else 4.5)))
