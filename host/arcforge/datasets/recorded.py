"""The recordings of manifests as labelled captures."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from arcforge.datasets.captures import UNLABELLED, Capture, CaptureSet, Intervals, intervals
from arcforge.errors import InputError
from arcforge.progress import track
from arcforge.recordings import Entry, Recording, check_duplicates
from arcforge.recordings.arc_input import LABELS, check_labels, read_sensors
from arcforge.recordings.headings import fold
from arcforge.recordings.mains import check_mains
from arcforge.recordings.records import cut_record, load_channels, record_start
from arcforge_codegen.front_ends.record import cycle_frames

_LEAST_ARC_A = 0.1


def _group_numbers(entries: Sequence[Entry]) -> dict[str, int]:
    return {group: number for number, group in enumerate(sorted({entry.group for entry in entries}))}


def _arc_intervals(rows: Sequence[Entry], amperes: NDArray[np.floating], data: CaptureSet) -> Intervals:
    spans_s = np.minimum([row.span_s for row in rows], len(amperes) / data.rate_hz)
    edges_s = np.unique([0, len(amperes) / data.rate_hz, *spans_s.ravel()])
    labels = intervals(edges_s, UNLABELLED)
    for row, span_s in zip(rows, spans_s, strict=True):
        covered = labels[slice(*np.searchsorted(edges_s, span_s))]
        covered["label"] = LABELS.index(row.label)
        if row.label == "arc" and len(arcing := amperes[slice(*(span_s * data.rate_hz).astype(int))]):
            # The current through the arc is not recorded, so it is taken to be all of it.
            covered["arc_amps"] = np.clip(arcing.std(), _LEAST_ARC_A, data.adc.full_scale[0])
    return labels


def _current(entry: Entry, like: CaptureSet) -> Recording:
    recording = entry.load_sensors(like.channels, like.mains_hz)
    return replace(recording, samples=np.ascontiguousarray(recording.samples[:, 0]))


def read_currents(entries: Sequence[Entry], like: CaptureSet, window_frames: int) -> CaptureSet:
    """For an arc detector. Rows on one file share a capture, so a short range keeps the cycles before it."""
    check_labels(entries)
    check_duplicates(entries, [_current(e, like) for e in track(entries, "Reading recordings", len(entries))])
    by_capture, groups = defaultdict(list), _group_numbers(entries)
    for entry in entries:
        by_capture[entry.file.resolve(), entry.channel, entry.scale, entry.rate_hz, entry.group].append(entry)

    captures: list[Capture] = []
    for rows in track(by_capture.values(), "Resampling recordings", len(by_capture)):
        first = rows[0]
        values = read_sensors(
            replace(first, start_s=None, end_s=None), like.channels, like.rate_hz, like.mains_hz
        )
        counts, labels = like.adc.counts(values), _arc_intervals(rows, values[:, 0], like)
        name = first.name if len(rows) == 1 else first.file.name
        captures.append(Capture(len(captures), counts, labels, groups[first.group], name))
        if (like.window_labels(captures[-1], window_frames)[0] == UNLABELLED).all():
            window = "cycle" if window_frames * like.mains_hz > 0.75 * like.rate_hz else "half-cycle"
            raise InputError(f"{first.where}: {first.name} is shorter than one {window}")
    return replace(like, source="measured", captures=captures)


def _class_numbers(entries: Sequence[Entry], classes: Sequence[str]) -> list[int]:
    numbers = {fold(name): number for number, name in enumerate(classes)}
    for entry in entries:
        if fold(entry.label) not in numbers:
            raise InputError(
                f"{entry.where}: the label {entry.label!r} is not in record.classes; correct or add it"
            )
    labels = [numbers[fold(entry.label)] for entry in entries]
    if unused := [name for number, name in enumerate(classes) if number not in labels]:
        raise InputError(f"record.classes lists {', '.join(unused)}, but no recording has that label")
    return labels


def read_records(
    entries: Sequence[Entry], like: CaptureSet, classes: Sequence[str], frames: int, margin: int
) -> CaptureSet:
    """For a classifier: of each row, `frames` round its disturbance, and `margin` more to each side."""
    labels, groups = _class_numbers(entries, classes), _group_numbers(entries)
    names = [channel.name for channel in like.channels]
    recordings = [load_channels(entry, names) for entry in track(entries, "Reading recordings", len(entries))]
    check_duplicates(entries, recordings)
    cycle, captures = cycle_frames(like.rate_hz, like.mains_hz, frames), []
    for number, (entry, recording) in enumerate(zip(entries, recordings, strict=True)):
        name, samples = f"{entry.where}: {entry.name}", recording.resampled(like.rate_hz).samples
        start = record_start(name, [samples], frames, cycle)
        check_mains(name, samples[:, 0], like.rate_hz, like.mains_hz)
        counts = like.adc.counts(cut_record(samples, start - margin, frames + 2 * margin, cycle))
        whole = intervals([0, len(counts) / like.rate_hz], labels[number])
        captures.append(Capture(number, counts, whole, groups[entry.group], entry.name))
    return replace(like, source="measured", captures=captures)
