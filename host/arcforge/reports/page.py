"""Filling the report's template."""

import statistics
from collections.abc import Iterator, Sequence
from itertools import cycle, groupby
from typing import Any, Protocol, runtime_checkable

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from arcforge.evaluation.detect import trip_time_s
from arcforge.evaluation.verification import Verification, tightest, two_figures
from arcforge.progress import track
from arcforge.reports import plots
from arcforge.reports.explanation import case_picture
from arcforge.reports.summary import Provenance, Summary
from arcforge.settings import Settings
from arcforge.tables import commented_toml
from arcforge.training.trained import TrainedModel
from arcforge.training.trip_scores import ExplainedCase
from arcforge_codegen.host import HostDetector

# Enough to see what goes wrong, and few enough for a report that can be mailed.
_MOST_FAILURE_PLOTS = 150

_environment = Environment(
    loader=PackageLoader("arcforge.reports", ""),
    undefined=StrictUndefined,
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters.update(
    percent="{:.1%}".format,
    grouped="{:,}".format,
    plain="{:g}".format,
    deviation=statistics.stdev,
    tightest=tightest,
    two_figures=two_figures,
)


@runtime_checkable
class _HasVmd(Protocol):
    """A front end that can decompose its windows."""

    modes: int
    alpha: int
    iterations: int


def _modes_plot(model: TrainedModel) -> str | None:
    detector, vmd = model.detector, model.detector.front_end
    if not isinstance(vmd, _HasVmd) or not model.examples or not vmd.modes:
        return None
    counts = next(iter(model.examples.values()))
    values = counts.reshape(len(counts), -1)[:, 0] * detector.adc.units_per_count[0]
    rate_hz, window = detector.front_end.rate_hz, detector.front_end.window_frames
    if detector.grades and len(values) >= 3 * window:
        # An arc shows in what has changed since the cycle before, which is two windows back.
        change = values[2 * window :] - values[: -2 * window]
        windows = change[: len(change) // window * window].reshape(-1, window)
        values = windows[np.ptp(windows, axis=1).argsort()[3 * len(windows) // 4]]
    return plots.modes(values[:window], rate_hz, vmd.modes, vmd.alpha)


def _waveforms(model: TrainedModel, host: HostDetector) -> Iterator[tuple[str, str]]:
    """A caption and a picture of each example."""
    detector = model.detector
    for title, counts in track(model.examples.items(), "Plotting waveforms", len(model.examples)):
        verdicts = host.run(counts)
        if not detector.grades:
            outcome = f"classed as {detector.classes[verdicts.labels[-1]]}"
        elif (trip_s := trip_time_s(verdicts.tripped, detector)) is None:
            outcome = "no trip"
        else:
            outcome = f"trip decided at {trip_s:.2f} s"
        yield f"{title}: {outcome}", plots.waveform(detector, counts, verdicts)


def _explained(cases: Sequence[ExplainedCase]) -> list[tuple[str, str]]:
    return [(case.title, case_picture(case)) for case in cases]


def _failure_plots(verification: Verification) -> Iterator[tuple[str, int, list[tuple[str, str]]]]:
    """For the soak and each row that failed: its title, its count of failures, and those that are shown."""
    rows = sorted((row for row in verification.rows if row.failures), key=lambda row: not row.required)
    failed = [(f"{row.group}: {row.name}", row.failures, len(row.failures)) for row in rows if not row.wide]
    if (soak := verification.soak) and soak.failures:
        failed.insert(0, ("soak", soak.failures, soak.false_trips))
    # One of each wide row, so that they do not crowd out the standard's.
    if wide := [row for row in rows if row.wide]:
        titled = ((row.failures[0], f"{row.group}: {row.name}, ") for row in wide)
        firsts = [first.model_copy(update={"title": name + first.title}) for first, name in titled]
        failed.append(("wide rows", firsts, sum(len(row.failures) for row in wide)))
    if (soak := verification.wide_soak) and soak.failures:
        failed.append(("wide soak", soak.failures, soak.false_trips))
    del failed[_MOST_FAILURE_PLOTS:]
    for title, cases, count in track(failed, "Plotting failures", len(failed)):
        shown = cases[: _MOST_FAILURE_PLOTS // len(failed)]
        yield title, count, _explained(shown)


def _verified(verification: Verification) -> dict[str, Any]:
    required = verification.required_rows
    curve_rows = [row for row in required if row.on_trip_curve]
    return {
        "groups": {group: list(rows) for group, rows in groupby(required, lambda row: row.group)},
        "trip_curve": plots.trip_curve(curve_rows) if curve_rows else None,
        "failures": list(_failure_plots(verification)),
    }


def render_report(
    settings: Settings,
    model: TrainedModel,
    host: HostDetector,
    summary: Summary,
    provenance: Provenance,
    versions: dict[str, str],
) -> str:
    channels = model.detector.adc.channels
    names = [channel.name for channel in channels if len(channels) > 1 or not model.detector.grades]
    trips = summary.evaluation.trips
    return _environment.get_template("report.html.j2").render(
        settings=settings,
        settings_text=commented_toml(settings),
        detector=model.detector,
        summary=summary,
        verification=summary.verification,
        hil=summary.hil,
        cost=summary.profile,
        verified=_verified(summary.verification) if summary.verification else None,
        trips=trips,
        worst_recordings=_explained(trips.worst if trips else []),
        waveforms=list(_waveforms(model, host)),
        channels=list(zip(names, cycle(plots.CHANNEL_COLOURS))),
        modes=_modes_plot(model),
        provenance=provenance,
        versions=versions,
    )
