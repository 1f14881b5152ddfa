"""Where test waveforms come from: the project's standard, or the user's recordings."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from arcforge.errors import InputError
from arcforge.progress import track
from arcforge.project import Project
from arcforge.recordings import load, load_sensors
from arcforge.recordings.recording import Scale
from arcforge.recordings.records import choose_channels
from arcforge_codegen.description import Adc, Channel
from arcforge_hil import Build

Waveforms = Iterator[tuple[str, NDArray[np.int16]]]


def built_adc(project: Project) -> Adc:
    bits, stored = Build.read(project.device_json).adc_bits, json.loads(project.device_json.read_bytes())
    return Adc(bits, tuple(Channel(**each) for each in stored["adc"]["channels"]))


def standard_waveforms(project: Project, containing: str = "") -> Waveforms:
    """Trial 0 of `verify`, at rated voltage, for each required row whose title contains the text."""
    from arcforge.evaluation.rows import standard_rows
    from arcforge.recipes.series_arc import BaseArcRecipe

    recipe = BaseArcRecipe.required(project.recipe, "export without files")
    chain, boot_s = replace(recipe.chain, adc=built_adc(project)), recipe.settings.trip.boot_ms / 1000
    rows = standard_rows(recipe.standard, chain.mains_v, chain.rate_hz, boot_s)
    titled = {f"{row.group}, {row.name}": row for row in rows if row.required}
    chosen = {title: row for title, row in titled.items() if containing.lower() in title.lower()}
    if not chosen:
        raise InputError(f"no row's title contains {containing!r}; one is {next(iter(titled))!r}")
    for title, row in track(chosen.items(), "Simulating", len(chosen)):
        _, capture = row.trial(chain, 0)
        yield title, capture.counts


def recorded_waveforms(
    project: Project,
    files: Sequence[Path],
    channel: str | None = None,
    scale: Scale = None,
    rate: float | None = None,
) -> Waveforms:
    """Each file, at the detector's rate and through its ADC."""
    build, adc = Build.read(project.device_json), built_adc(project)
    for file in files:
        if build.trips:
            recording = load_sensors(file, adc.channels, channel, scale, rate)
        else:
            names = choose_channels(file, [each.name for each in adc.channels], channel, scale)
            recording = load(file, names, scale, rate)
        yield file.name, adc.counts(recording.resampled(build.rate_hz).samples)
