"""The picture of `detect --explain`, and its smaller form in the report."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from arcforge.evaluation.explain import (
    NEVER,
    SECTOR_DEGREES,
    SECTORS,
    Evidence,
    Explanation,
    arc_scores,
    trip_scores,
)
from arcforge.reports.plots import CHANNEL_COLOURS, data_uri, draw_counts, set_title
from arcforge.training.trip_scores import ExplainedCase

_BLUE, _ORANGE, _GREEN, _RED = CHANNEL_COLOURS[:4]
_POINTS = 4000


def _waveform(plot: Axes, case: Explanation) -> None:
    """As the lowest and highest value of each moment, so that a long stream keeps its peaks."""
    starts = np.arange(0, len(case.counts), -(-len(case.counts) // _POINTS))
    ends = np.stack([np.minimum.reduceat(case.counts, starts), np.maximum.reduceat(case.counts, starts)], 1)
    draw_counts(plot, case.detector, case.start_s + starts.repeat(2) / case.detector.front_end.rate_hz, ends)


def _scores(
    arc_plot: Axes,
    trip_plot: Axes,
    ends_s: np.ndarray,
    arcs: np.ndarray,
    arc_threshold: int,
    trips: np.ndarray,
) -> None:
    """Each against its threshold, from the end of its window on."""
    panels = (
        (arc_plot, arcs, arc_threshold, "arc score"),
        (trip_plot, np.ma.masked_equal(trips, NEVER), 0, "trip score"),
    )
    for plot, values, threshold, name in panels:
        plot.plot(ends_s, values, color=_BLUE, linewidth=1, drawstyle="steps-post")
        plot.axhline(threshold, color=_RED, linestyle="--", linewidth=0.8, label="threshold")
        plot.set_ylabel(name)


def _bars(plot: Axes, falls: np.ndarray) -> None:
    plot.bar(SECTORS, falls, 0.9 * SECTOR_DEGREES, color=_GREEN)


def _evidence(shapes: Axes, bars: Axes, case: Explanation, evidence: Evidence) -> None:
    window = case.detector.front_end.window_frames
    windows = evidence.first_window + np.arange(len(evidence.falls))
    arcs = arc_scores(case.scores)
    amperes = case.counts[windows[0] * window : (windows[-1] + 1) * window, 0].astype(float)
    # The offset is the mean of whole cycles.
    amperes = (
        amperes - amperes[: max(len(windows) // 2 * 2, 1) * window].mean()
    ) * case.detector.adc.units_per_count[0]
    for place in evidence.most_arc_like(arcs, case.detector):
        frames = slice(place * window, (place + 1) * window)
        degrees = evidence.degrees[frames]
        cuts = np.flatnonzero(np.diff(degrees) < -90) + 1
        for x, y in zip(np.split(degrees, cuts), np.split(amperes[frames], cuts), strict=True):
            shapes.plot(x, y * (np.sign(y @ x) or 1), color=_BLUE, linewidth=0.6, alpha=0.6)
    _bars(bars, evidence.bars(arcs, case.detector))
    set_title(shapes, "The most arc-like half-cycles of the shaded stretch")
    set_title(bars, "The evidence: how far smoothing there lowers their arc score")
    shapes.set_ylabel("amperes")
    for plot in (shapes, bars):
        plot.set(xlabel="degrees from the zero of the current's fundamental", xticks=range(-90, 91, 30))


def picture(case: Explanation, title: str) -> bytes:
    """A PNG. Scores are in steps of the network's int8 output."""
    detector = case.detector
    rows = ["WW", "AA", "TT", "SB"][: 4 if case.evidence else 3 if detector.grades else 2]
    figure = Figure(figsize=(11, 2.1 * len(rows) + 0.4), layout="constrained")
    plots = figure.subplot_mosaic(";".join(rows))
    timed = [plots[key] for key in "WAT" if key in plots]
    _waveform(plots["W"], case)
    set_title(plots["W"], title)
    if detector.grades:
        levels = trip_scores(case.scores, detector)
        _scores(
            plots["A"],
            plots["T"],
            case.edges_s[1:],
            arc_scores(case.scores),
            detector.grades[0].margin,
            levels,
        )
        plots["T"].legend(loc="upper left", frameon=False, fontsize=9)
    else:
        plots["A"].set_prop_cycle(color=CHANNEL_COLOURS)
        plots["A"].plot((case.edges_s[1:] + case.edges_s[:-1]) / 2, case.scores, ".-")
        names = [name.replace("$", r"\$").lstrip("_") for name in detector.classes]
        plots["A"].legend(
            names[: len(CHANNEL_COLOURS)], loc="upper left", bbox_to_anchor=(1, 1), frameon=False
        )
        plots["A"].set_ylabel("score")
    if evidence := case.evidence:
        _evidence(plots["S"], plots["B"], case, evidence)
        shaded_s = case.edges_s[[evidence.first_window, evidence.first_window + len(evidence.falls)]]
        plots["W"].axvspan(*shaded_s, color=_ORANGE, alpha=0.15, linewidth=0)
    for plot in timed:
        plot.set_xlim(*case.edges_s[[0, -1]])
        if case.tripped.any():
            plot.axvline(case.edges_s[case.tripped.argmax() + 1], color=_RED, linewidth=1)
    timed[-1].set_xlabel("seconds")
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=100, metadata={"Software": None})
    return png.getvalue()


def case_picture(case: ExplainedCase) -> str:
    """A data URI. The layout is fixed, since a report may hold many, and fitting one is slow."""
    figure = Figure(figsize=(9.5, 2.7))
    margins = {"left": 0.07, "right": 0.99, "top": 0.98, "bottom": 0.16, "hspace": 0.12, "wspace": 0.15}
    grid = figure.add_gridspec(3, 2, width_ratios=(3.5, 1), **margins)
    timed = wave, arcs, trips = [
        figure.add_subplot(grid[row, 0] if case.evidence else grid[row, :]) for row in range(3)
    ]
    wave.plot(
        np.linspace(case.start_s, case.end_s, len(case.amperes)), case.amperes, linewidth=0.5, color=_BLUE
    )
    ends_s = np.linspace(case.start_s, case.end_s, len(case.arc_scores) + 1)[1:]
    _scores(arcs, trips, ends_s, np.array(case.arc_scores), case.arc_threshold, np.array(case.trip_scores))
    for plot in timed:
        for time_s, colour, style in (
            (case.arc_s, _ORANGE, "-"),
            (case.due_s, "black", ":"),
            (case.trip_s, _RED, "-"),
        ):
            if time_s is not None:
                plot.axvline(time_s, color=colour, linestyle=style, linewidth=1)
        plot.set_xlim(case.start_s, max(case.end_s, case.start_s + 0.01))
        plot.tick_params(labelsize=8)
    wave.set(ylabel="amperes", xticks=[])
    arcs.set_xticks([])
    trips.set_xlabel("seconds")
    if case.evidence:
        _bars(bars := figure.add_subplot(grid[:, 1]), np.array(case.evidence))
        bars.set(xlabel="degrees", ylabel="evidence", xticks=range(-90, 91, 45))
        bars.tick_params(labelsize=8)
    return data_uri(figure)
