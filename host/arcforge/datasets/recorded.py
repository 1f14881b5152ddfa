"""The recordings of manifests as labelled captures."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from arcforge.datasets.captures import UNLABELLED, Capture, CaptureSet, Intervals, intervals
from arcforge.datasets.spool import BLOCK_FRAMES, release, spooled
from arcforge.errors import InputError
from arcforge.progress import track
from arcforge.recordings import Entry, Recording, check_duplicates
from arcforge.recordings.arc_input import LABELS, check_labels
from arcforge.recordings.headings import fold
from arcforge.recordings.mains import check_mains
from arcforge.recordings.records import cut_record, load_channels, record_start
from arcforge_codegen.description import Adc
from arcforge_codegen.front_ends.record import cycle_frames

_LEAST_ARC_A = 0.1
# The search for copies holds this many samples in all, and so sees only the start of each long row.
_COMPARED_SAMPLES, _LEAST_COMPARED_EACH = 16_000_000, 16_384
_LARGEST_LOADED_BYTES = 32 << 20


def _group_numbers(entries: Sequence[Entry]) -> dict[str, int]:
    return {group: number for number, group in enumerate(sorted({entry.group for entry in entries}))}


def _arc_intervals(rows: Sequence[Entry], counts: NDArray[np.int16], data: CaptureSet) -> Intervals:
    spans_s = np.minimum([row.span_s for row in rows], len(counts) / data.rate_hz)
    edges_s = np.unique([0, len(counts) / data.rate_hz, *spans_s.ravel()])
    labels, adc = intervals(edges_s, UNLABELLED), data.adc
    for row, span_s in zip(rows, spans_s, strict=True):
        own = counts[row.frames(len(counts), data.rate_hz)]
        covered = labels[slice(*np.searchsorted(edges_s, span_s))]
        covered["label"] = LABELS.index(row.label)
        if row.label == "arc":
            # Unless the row says how much of the current goes through the arc, all of it does.
            amps = row.arc_amps or own[:BLOCK_FRAMES, 0].std() * adc.units_per_count[0]
            covered["arc_amps"] = np.clip(amps, _LEAST_ARC_A, adc.full_scale[0])
    return labels


def rows_by_capture(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Rows on one file share a capture, so that a short range keeps the cycles before it."""
    rows = defaultdict(list)
    for entry in entries:
        rows[entry.file.resolve(), entry.channel, entry.scale, entry.rate_hz, entry.group].append(entry)
    return list(rows.values())


def file_counts(entries: Sequence[Entry], adc: Adc, rate_hz: int, mains_hz: float) -> list[NDArray[np.int16]]:
    """Of each one's whole file."""
    files = track(entries, "Reading recordings", len(entries))
    streams = (map(adc.counts, each.stream_file(adc.channels, rate_hz, mains_hz)) for each in files)
    return spooled(streams, len(adc.channels))


def _to_compare(entry: Entry, counts: NDArray[np.int16], like: CaptureSet, most: int) -> Recording:
    """The start of the row's current. A copy shows best in the file's own samples, if those fit in memory."""
    if entry.file.stat().st_size <= _LARGEST_LOADED_BYTES:
        own = entry.load_sensors(like.channels, like.mains_hz)
    else:
        own = Recording(counts[entry.frames(len(counts), like.rate_hz)], like.rate_hz, [], entry.file)
    return replace(own, samples=np.array(own.samples[:most, 0], float))


def read_currents(entries: Sequence[Entry], like: CaptureSet, window_frames: int) -> CaptureSet:
    """For an arc detector, in the order of `rows_by_capture`."""
    check_labels(entries)
    by_capture, groups = rows_by_capture(entries), _group_numbers(entries)
    files = file_counts([rows[0] for rows in by_capture], like.adc, like.rate_hz, like.mains_hz)
    captures: list[Capture] = []
    compared: dict[Entry, Recording] = {}
    most = max(_COMPARED_SAMPLES // max(len(entries), 1), _LEAST_COMPARED_EACH)
    for rows, counts in track(zip(by_capture, files, strict=True), "Labelling recordings", len(files)):
        first = rows[0]
        name = first.name if len(rows) == 1 else first.file.name
        captures.append(
            Capture(len(captures), counts, _arc_intervals(rows, counts, like), groups[first.group], name)
        )
        if (like.window_labels(captures[-1], window_frames)[0] == UNLABELLED).all():
            window = "cycle" if window_frames * like.mains_hz > 0.75 * like.rate_hz else "half-cycle"
            raise InputError(f"{first.where}: {first.name} is shorter than one {window}")
        compared |= {row: _to_compare(row, counts, like, most) for row in rows}
        release(counts)
    check_duplicates(entries, [compared[entry] for entry in entries])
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
