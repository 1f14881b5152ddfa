"""Pictures of captures and of their gap-voltage labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from arcforge.errors import InputError
from arcforge.files import replacing
from arcforge.recordings.gap_labels import ARC, NORMAL, OPEN, GapLabels
from arcforge.recordings.summary import Summary, outline

MAX_PANELS = 64
_COLOURS = {NORMAL: "#56b4e9", ARC: "#d55e00", OPEN: "#999999"}


def plot_summaries(summaries: Sequence[Summary], path: Path) -> None:
    """One panel for each channel of each capture."""
    traces = [(summary.file, channel) for summary in summaries for channel in summary.channels]
    if len(traces) > MAX_PANELS:
        raise InputError(f"{path}: {len(traces)} channels are more than the {MAX_PANELS} that one plot holds")
    figure, panels = _figure(len(traces), share_time=False)
    for panel, (file, channel) in zip(panels, traces, strict=True):
        _trace(panel, channel.outline, f"{file}: {channel.name}", channel.unit)
    _save(figure, path)


def plot_gap_labels(result: GapLabels, path: Path) -> None:
    """The gap voltage and the current, shaded by label."""
    figure, panels = _figure(2, share_time=True)
    current = result.current
    titles = (f"{current.path.name}: gap voltage, dashed at the threshold", "current")
    for panel, values, title, unit in zip(panels, (result.gap_v, current.samples), titles, "VA", strict=True):
        _trace(panel, outline(values, len(values) // 4000) / [current.rate_hz, 1, 1], title, unit)
        shades = {
            label: panel.axvspan(start_s, end_s, color=_COLOURS[label], alpha=0.3, linewidth=0)
            for label, start_s, end_s in result.ranges()
        }
    for level in (-result.threshold_v, result.threshold_v):
        panels[0].axhline(level, color="black", linestyle="--", linewidth=0.6)
    names = ["open (left out)" if label == OPEN else label for label in shades]
    figure.legend(shades.values(), names, loc="outside lower center", ncols=3, frameon=False)
    _save(figure, path)


def _figure(count: int, share_time: bool) -> tuple[Figure, Any]:
    figure = Figure(figsize=(12, 1 + 2 * count), layout="constrained")
    panels = figure.subplots(count, squeeze=False, sharex=share_time)[:, 0]
    panels[-1].set_xlabel("seconds from the first sample")
    return figure, panels


def _trace(panel: Any, points: np.ndarray, title: str, unit: str) -> None:
    panel.plot(points[:, 0].repeat(2), points[:, 1:].ravel(), color="#1b2a41", linewidth=0.6)
    panel.set_title(title, loc="left", fontsize=10, parse_math=False)
    panel.set_ylabel(unit, parse_math=False)
    panel.margins(x=0)


def _save(figure: Figure, path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{path}: a plot's name must end in .png, .svg or .pdf")
    with replacing(path) as scratch:
        figure.savefig(scratch)
