"""A manifest's rows as cases for an arc detector, and what it made of them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arcforge.datasets.recorded import file_counts, rows_by_capture
from arcforge.datasets.spool import BLOCK_FRAMES, in_blocks
from arcforge.errors import InputError
from arcforge.evaluation.targets import Target
from arcforge.recordings import Entry
from arcforge.recordings.arc_input import check_labels
from arcforge.simulation.measurement import MeasurementChain
from arcforge.standards import BreakTimes
from arcforge.training.trip_scores import Break

# Longer than any detector remembers.
MEMORY_S = 3.0
BEFORE_ARC = "tripped before the arc"

_LONGEST_PAUSE_S = 0.5
_FEWEST_HALF_CYCLES = 4


class Played(NamedTuple):
    scores: NDArray[np.int8]
    tripped: NDArray[np.bool_]


def play(target: Target, counts: NDArray[np.int16]) -> Played:
    """From a fresh state. Memory grows only with the scores."""
    kept = [(each.scores.copy(), each.tripped.copy()) for each in target.stream(in_blocks(counts))]
    return Played(*map(np.concatenate, zip(*kept, strict=True)))


@dataclass(frozen=True)
class RecordedCase:
    entry: Entry
    counts: NDArray[np.int16]
    """The row's own, and before those of an arc, what led up to it."""
    start_s: float
    """In its file."""
    arc_s: float | None
    """From `start_s`."""
    amps: float
    limit_s: float | None

    @classmethod
    def of(
        cls,
        entry: Entry,
        whole: NDArray[np.int16],
        arcs: Sequence[Entry],
        chain: MeasurementChain,
        table: BreakTimes | None,
    ) -> "RecordedCase":
        """`whole` is the entry's file, and `arcs` are all the arc rows on that."""
        rate_hz, own = chain.rate_hz, entry.frames(len(whole), chain.rate_hz)
        # Limits go by the current without the arc, which the strongest cycle comes closest to.
        current, cycle = whole[own][:BLOCK_FRAMES, 0], 2 * chain.window_frames
        cycles = current[: max(len(current) // cycle, 1) * cycle].reshape(-1, min(cycle, len(current)))
        amps = max(float(cycles.std(axis=1).max() * chain.adc.units_per_count[0]), 1e-3)
        if entry.label != "arc":
            return cls(entry, whole[own], own.start / rate_hz, None, amps, None)
        onset_s, amps = own.start / rate_hz, entry.arc_amps or amps
        earlier_s = [each.span_s[1] for each in arcs if each.span_s[0] < entry.span_s[0]]
        start = round(min(max([0, onset_s - MEMORY_S, *earlier_s]), onset_s) * rate_hz)
        limit_s = table.limit_s(amps) if table else None
        return cls(
            entry, whole[start : own.stop], start / rate_hz, (own.start - start) / rate_hz, amps, limit_s
        )

    def judged(self, trip_s: float | None, delay_s: float) -> Break:
        if self.arc_s is None:
            return Break(seconds=None, fault=None if trip_s is None else "tripped")
        if trip_s is None or trip_s <= self.arc_s:
            return Break(seconds=None, fault="no trip" if trip_s is None else BEFORE_ARC)
        seconds = trip_s + delay_s - self.arc_s
        return Break(seconds=seconds, fault="too late" if seconds > (self.limit_s or math.inf) else None)


def read_cases(
    entries: Sequence[Entry], chain: MeasurementChain, table: BreakTimes | None
) -> list[RecordedCase]:
    """One for each row, in order."""
    check_labels(entries)
    arcs: dict[Path, list[Entry]] = defaultdict(list)
    for entry in entries:
        arcs[entry.file.resolve()] += [entry] * (entry.label == "arc")
    by_capture, cases = rows_by_capture(entries), {}
    files = file_counts([rows[0] for rows in by_capture], chain.adc, chain.rate_hz, chain.mains_hz)
    for rows, whole in zip(by_capture, files, strict=True):
        for row in rows:
            if len(whole[row.frames(len(whole), chain.rate_hz)]) < chain.window_frames:
                raise InputError(f"{row.where}: {row.name}: it is shorter than one half-cycle")
            cases[row] = RecordedCase.of(row, whole, arcs[row.file.resolve()], chain, table)
    return [cases[entry] for entry in entries]


def episodes(
    rows: Sequence[Entry], whole: NDArray[np.int16], chain: MeasurementChain, table: BreakTimes | None
) -> list[RecordedCase]:
    """Of the rows on one capture. An arc that pauses is one case, and one too brief for a trip is none."""
    arcs: list[Entry] = []
    for row in sorted((row for row in rows if row.label == "arc"), key=lambda row: row.span_s):
        if arcs and row.span_s[0] - arcs[-1].span_s[1] < _LONGEST_PAUSE_S:
            arcs[-1] = replace(arcs[-1], end_s=max(row, arcs[-1], key=lambda each: each.span_s[1]).end_s)
        else:
            arcs.append(row)
    healthy = [
        row
        for row in rows
        if row.label != "arc" and not any(arc.span_s[0] < row.span_s[0] < arc.span_s[1] for arc in arcs)
    ]
    least = dict.fromkeys(healthy, 1) | dict.fromkeys(arcs, _FEWEST_HALF_CYCLES)
    return [
        RecordedCase.of(row, whole, arcs, chain, table)
        for row, half_cycles in least.items()
        if len(whole[row.frames(len(whole), chain.rate_hz)]) >= half_cycles * chain.window_frames
    ]
