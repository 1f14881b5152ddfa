"""The report's pictures, each as a data URI.

Users' names stay out of them and go into the page's captions, since matplotlib's font lacks many scripts.
"""

import base64
import io
import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from arcforge.decomposition import vmd
from arcforge.evaluation.detect import trip_time_s
from arcforge.evaluation.verification import RowResult
from arcforge_codegen.description import Detector
from arcforge_codegen.host import Verdicts

_BLUE, _ORANGE, _RED = "#1f5f9e", "#e8963a", "#c0392b"
CHANNEL_COLOURS = (_BLUE, _ORANGE, "#23824a", _RED, "#8e5bb5", "#8c564b", "#d65fae", "#596373")


def new_figure(
    rows: int, row_height: float, sharex: bool = False, width: float = 9.5
) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(width, rows * row_height + 0.4), layout="constrained")
    axes = list(figure.subplots(rows, sharex=sharex, squeeze=False)[:, 0])
    for plot in axes:
        plot.spines[["top", "right"]].set_visible(False)
    return figure, axes


def png_bytes(figure: Figure) -> bytes:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110, metadata={"Software": None})
    return png.getvalue()


def data_uri(figure: Figure) -> str:
    return "data:image/png;base64," + base64.b64encode(png_bytes(figure)).decode()


def set_title(plot: Axes, text: str) -> None:
    plot.set_title(text, loc="left", fontsize=10, parse_math=False)


def draw_counts(plot: Axes, detector: Detector, times_s: np.ndarray, counts: NDArray[np.int16]) -> None:
    """An arc detector's current is in amperes. Other channels may be in volts or anything else."""
    shares, others = counts.reshape(len(times_s), -1) * 2.0 ** (1 - detector.adc.bits), plot
    if first := int(bool(detector.grades)):
        plot.plot(times_s, shares[:, 0] * detector.adc.full_scale[0], color=CHANNEL_COLOURS[0], linewidth=0.6)
        plot.set_ylabel("amperes")
        if shares.shape[1] == 1:
            return
        others = plot.twinx()
        others.grid(visible=False)
    others.set_prop_cycle(color=CHANNEL_COLOURS[first:])
    lines = others.plot(times_s, shares[:, first:], linewidth=0.6, alpha=0.45 if first else 1)
    if first:
        legend = others.legend(
            lines, [each.name for each in detector.adc.channels[1:]], loc="lower right", ncols=3
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    others.set_ylabel("of full scale")


def waveform(detector: Detector, counts: NDArray[np.int16], verdicts: Verdicts) -> str:
    figure, (plot,) = new_figure(1, 1.5)
    rate_hz = detector.front_end.rate_hz
    draw_counts(plot, detector, np.arange(len(counts)) / rate_hz, counts)
    plot.margins(x=0)
    plot.set_xlabel("seconds")
    if detector.grades and verdicts.labels.any():
        window_s = detector.front_end.window_frames / rate_hz
        spans = [(window * window_s, window_s) for window in np.flatnonzero(verdicts.labels)]
        full_height = plot.get_xaxis_transform()
        plot.broken_barh(
            spans, (0, 1), transform=full_height, facecolor=_ORANGE, alpha=0.25, label="arc verdict"
        )
        if (trip_s := trip_time_s(verdicts.tripped, detector)) is not None:
            plot.axvline(trip_s, color=_RED, label="trip")
        plot.legend(
            loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0, borderpad=0
        )
    return data_uri(figure)


def modes(signal: NDArray[np.float64], rate_hz: float, count: int, alpha: int) -> str:
    result = vmd(signal, modes=count, alpha=alpha, rate=rate_hz)
    figure, axes = new_figure(count + 1, 0.62, sharex=True)
    labels = ["input", *(f"{centre:,.0f} Hz" for centre in result.centres_hz)]
    for plot, label, values in zip(axes, labels, [signal, *result.modes], strict=True):
        plot.plot(1000 * np.arange(len(signal)) / rate_hz, values, linewidth=0.8, color=_BLUE)
        plot.set_ylabel(label, rotation=0, ha="right", va="center", fontsize=9)
        plot.tick_params(labelsize=7)
        plot.margins(x=0)
    axes[-1].set_xlabel("milliseconds")
    return data_uri(figure)


def trip_curve(rows: Sequence[RowResult]) -> str:
    figure, (plot,) = new_figure(1, 2.5, width=5.2)
    plot.set(xscale="log", yscale="log", xlabel="load current, A", ylabel="break time, s")
    limits = sorted({(row.amps, row.limit or math.nan) for row in rows})
    plot.plot(*zip(*limits, strict=True), color=_RED, label="limit")
    groups = list(dict.fromkeys(row.group for row in rows))
    never_s = 2 * max(limit for _, limit in limits)
    for index, group in enumerate(groups):
        points = [
            (row.amps, min(time_s, never_s)) for row in rows if row.group == group for time_s in row.measured
        ]
        if points:
            amps, times_s = np.array(points).T
            plot.plot(amps * 1.04 ** (index - 1), times_s, ".", alpha=0.5, label=group)
    if any(time_s >= never_s for row in rows for time_s in row.measured):
        plot.axhline(never_s, color="grey", linestyle=":")
        plot.text(limits[0][0], 1.1 * never_s, "later still, or no trip", color="grey", fontsize=8)
        plot.set_ylim(top=1.5 * never_s)
    plot.set_xticks([amps for amps, _ in limits], [f"{amps:g}" for amps, _ in limits])
    plot.set_yticks([0.05, 0.1, 0.2, 0.5, 1], ["0.05", "0.1", "0.2", "0.5", "1"])
    plot.minorticks_off()
    figure.legend(loc="outside upper center", ncols=2, frameon=False, fontsize=9, labelspacing=0.2)
    return data_uri(figure)
