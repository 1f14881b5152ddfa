"""A user's recordings in the paper's form: one current, at 10 kHz, around its disturbance."""

import re
from dataclasses import replace

import numpy as np

from arcforge.datasets.captures import CaptureSet
from arcforge.datasets.recorded import read_records
from arcforge.errors import InputError
from arcforge.progress import track
from arcforge.recipes.incipient_cable.survey import classes_of
from arcforge.recordings import Entry, Recording
from arcforge.recordings.amperes import ampere_scale
from arcforge.recordings.formats import open_source
from arcforge.recordings.headings import Heading, fold
from arcforge.reproduction.cable.data import Recordings
from arcforge.reproduction.measured import fitted_adc, nominal_mains_hz
from arcforge.reproduction.results import Job
from arcforge.reproduction.splits import by_group, describe
from arcforge.simulation.feeder import RATE_HZ, RECORD_FRAMES


def _is_current(heading: Heading) -> bool:
    return heading.unit.endswith("A") if heading.unit else bool(re.match("i|.*current", fold(heading.name)))


def _load_currents(entry: Entry) -> Recording:
    """As `(frames, channels)`: those that the row names, or else the file's currents."""
    try:
        source = open_source(entry.file)
        currents = [channel for channel in source.channels if _is_current(channel.heading)]
        chosen = source.select(entry.channel) if entry.channel or not currents else currents
        scales = [ampere_scale(source, channel, entry.scale) for channel in chosen]
    except InputError as error:
        raise InputError(f"{entry.where}: {error}") from error
    stored = replace(entry, channel=None, scale=1.0).load([channel.name for channel in chosen])
    return replace(stored, samples=stored.samples * scales)


def _most_disturbed(currents: Recording, mains_hz: int) -> Recording:
    """The channel that changes most from one cycle to the next, as a faulted phase does."""
    cycle = max(round(currents.rate_hz / mains_hz), 1)
    change = currents.samples[cycle:].astype(float) - currents.samples[:-cycle]
    index = int(np.sum(change**2, axis=0).argmax())
    return replace(
        currents, samples=currents.samples[:, index], channel_names=[currents.channel_names[index]]
    )


def _in_amperes(entry: Entry, channel: str) -> Entry:
    source = open_source(entry.file)
    return replace(entry, channel=channel, scale=ampere_scale(source, source.select(channel)[0], entry.scale))


def measured(job: Job) -> Recordings:
    classes = classes_of(job.entries)
    currents = [_load_currents(entry) for entry in track(job.entries, "Choosing channels", len(job.entries))]
    mains_hz = nominal_mains_hz(currents)
    currents = [_most_disturbed(recording, mains_hz) for recording in currents]
    adc = fitted_adc(currents)
    like = CaptureSet("measured", adc.channels, adc.bits, RATE_HZ, mains_hz)
    chosen = [
        _in_amperes(entry, one.channel_names[0]) for entry, one in zip(job.entries, currents, strict=True)
    ]
    records = read_records(chosen, like, classes, RECORD_FRAMES, RECORD_FRAMES // 16).captures
    labels, groups = np.array([(record.label, record.group) for record in records]).T
    splits = by_group(classes, labels, groups, job.quick)
    counts = np.array([record.counts[:, 0] for record in records])
    return Recordings(
        counts, labels, classes, adc, mains_hz, splits, describe(splits, labels, groups, "records")
    )
