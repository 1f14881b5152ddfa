"""A user's recordings in the paper's form: whole mains cycles of 1,000 samples."""

from bisect import bisect_right

import numpy as np

from arcforge.errors import InputError
from arcforge.progress import track
from arcforge.recordings import check_duplicates
from arcforge.recordings.arc_input import check_labels, read_sensors
from arcforge.reproduction.measured import fitted_adc, nominal_mains_hz
from arcforge.reproduction.results import Job
from arcforge.reproduction.series_arc.data import CLASSES, CYCLE_FRAMES, Cycles
from arcforge.reproduction.splits import by_group, describe


def measured(job: Job, most_cycles: int) -> Cycles:
    """Beyond `most_cycles`, the longest rows give only some of their cycles, evenly spread."""
    entries = job.entries
    check_labels(entries)
    recordings = [entry.load_amperes() for entry in track(entries, "Reading recordings", len(entries))]
    check_duplicates(entries, recordings)
    mains_hz, adc = nominal_mains_hz(recordings), fitted_adc(recordings)
    rows = []
    for entry in track(entries, "Resampling recordings", len(entries)):
        counts = adc.counts(read_sensors(entry, adc.channels, CYCLE_FRAMES * mains_hz, mains_hz))
        if len(counts) < CYCLE_FRAMES:
            raise InputError(f"{entry.where}: {entry.name} is shorter than one cycle of {mains_hz} Hz")
        rows.append(counts[: len(counts) // CYCLE_FRAMES * CYCLE_FRAMES].reshape(-1, CYCLE_FRAMES))
    lengths = np.array([len(row) for row in rows])
    most_each = bisect_right(range(1, lengths.max() + 1), most_cycles, key=lambda n: lengths.clip(0, n).sum())
    taken = lengths.clip(0, max(most_each, 1))
    counts = np.concatenate([row[np.arange(n) * len(row) // n] for row, n in zip(rows, taken, strict=True)])
    labels = np.repeat([CLASSES.index(entry.label) for entry in entries], taken)
    groups = np.repeat(np.unique([entry.group for entry in entries], return_inverse=True)[1], taken)
    splits = by_group(CLASSES, labels, groups, job.quick)
    return Cycles(counts, labels, adc, mains_hz, splits, describe(splits, labels, groups, "cycles"))
