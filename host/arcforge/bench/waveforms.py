"""Where test waveforms come from: the project's standard, or the user's recordings."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from arcforge.errors import InputError
from arcforge.progress import track
from arcforge.project import Project
from arcforge.recordings import load, load_amperes
from arcforge_codegen.description import Adc, Channel
from arcforge_hil import Build

Waveforms = Iterator[tuple[str, NDArray[np.int16]]]


def standard_waveforms(project: Project, containing: str = "") -> Waveforms:
    """Trial 0 of `verify`, at rated voltage, for each required row whose title contains the text."""
    from arcforge.evaluation.rows import standard_rows
    from arcforge.recipes.series_arc import BaseArcRecipe

    recipe = BaseArcRecipe.required(project.recipe, "export without files")
    chain, boot_s = recipe.chain, recipe.settings.trip.boot_ms / 1000
    rows = standard_rows(recipe.standard, chain.mains_v, chain.rate_hz, boot_s)
    titled = {f"{row.group}, {row.name}": row for row in rows if row.required}
    chosen = {title: row for title, row in titled.items() if containing.lower() in title.lower()}
    if not chosen:
        raise InputError(f"no row's title contains {containing!r}; one is {next(iter(titled))!r}")
    for title, row in track(chosen.items(), "Simulating", len(chosen)):
        _, capture = row.trial(chain, 0)
        yield title, capture.counts


def recorded_waveforms(
    build: Build,
    files: Sequence[Path],
    channel: str | None = None,
    scale: float | None = None,
    rate: float | None = None,
) -> Waveforms:
    """Each file, at the detector's rate and through its ADC."""
    adc = Adc(build.adc_bits, tuple(Channel("", each) for each in build.full_scale))
    for file in files:
        recording = (load_amperes if build.trips else load)(file, channel, scale, rate).resampled(
            build.rate_hz
        )
        if len(recording.channel_names) != build.channels:
            raise InputError(
                f"{file}: the detector takes {build.channels} channels; choose them with --channel"
            )
        yield file.name, adc.counts(recording.samples)
