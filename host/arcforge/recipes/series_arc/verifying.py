"""What `verify` runs on an arc detector: the standard's rows, the project's own recordings and a soak."""

from collections.abc import Sequence
from typing import Protocol

from arcforge.evaluation.rows import Row, standard_rows
from arcforge.evaluation.targets import HOST
from arcforge.evaluation.tradeoff import Sweep, Tradeoff
from arcforge.evaluation.verification import Conditions, Verification
from arcforge.evaluation.verify import Bench, Panel
from arcforge.evaluation.wide_rows import wide_rows
from arcforge.recipes.base import VerifyRequest
from arcforge.recipes.series_arc.settings import ArcSettings
from arcforge.simulation.measurement import MeasurementChain
from arcforge.standards import Standard
from arcforge_codegen.description import Detector


class Verifiable(Protocol):
    """An arc recipe."""

    @property
    def settings(self) -> ArcSettings: ...

    @property
    def standard(self) -> Standard: ...

    def chain_of(self, detector: Detector) -> MeasurementChain: ...


def _rows(recipe: Verifiable) -> list[Row]:
    settings = recipe.settings
    return standard_rows(
        recipe.standard, settings.mains.volts, settings.sensor.rate_hz, settings.trip.boot_ms / 1000
    )


def required_rows(recipe: Verifiable) -> list[Row]:
    return [row for row in _rows(recipe) if row.required]


def _bench(recipe: Verifiable, detector: Detector, request: VerifyRequest) -> Bench:
    workers = request.workers if request.target_name == HOST else 1
    return Bench(recipe.chain_of(detector), detector, request.target, recipe.settings.trip.delay_s, workers)


def _length(recipe: Verifiable, request: VerifyRequest) -> tuple[int, float]:
    """The trials of each row, and the hours of the soak."""
    usual = recipe.settings.verify
    return (
        request.trials or usual.trials,
        usual.soak_hours if request.soak_hours is None else request.soak_hours,
    )


def verify(runs: Sequence[tuple[Verifiable, Detector, VerifyRequest]]) -> list[Verification]:
    """They share their mains, their standard and the length of the check."""
    recipe, _, request = runs[0]
    settings, standard, mains = recipe.settings, recipe.standard, recipe.settings.mains
    if len({(each.chain_of(detector), each.settings.trip.boot_ms) for each, detector, _ in runs}) > 1:
        return [verify([run])[0] for run in runs]
    rows, (trials, hours) = _rows(recipe), _length(recipe, request)
    if settings.verify.wide_rows:
        rows += wide_rows(standard, mains.volts, mains.hz, settings.trip.boot_ms / 1000)
    panel, table = Panel([_bench(*run) for run in runs]), standard.break_times(mains.volts)
    recorded = [
        bench.run_recordings(asked.entries, table, asked.trained_on)
        for bench, (_, _, asked) in zip(panel.benches, runs, strict=True)
    ]
    simulated, wide_hours = panel.run_rows(rows, trials), min(hours, settings.verify.wide_soak_hours)
    soaks = panel.soak(hours) if hours else None
    wide_soaks = panel.soak(wide_hours, wide=True) if wide_hours else None
    return [
        Verification(
            standard=standard.name,
            origin=standard.origin,
            target=asked.target_name,
            conditions=Conditions(
                mains_v=mains.volts,
                mains_hz=mains.hz,
                **each.settings.trip.model_dump(include={"processing_ms", "mechanism_ms", "boot_ms"}),
            ),
            unexercised=[channel.name for channel in detector.adc.channels if channel.kind == "auxiliary"],
            rows=simulated[n] + recorded[n],
            soak=soaks[n] if soaks else None,
            wide_soak=wide_soaks[n] if wide_soaks else None,
        )
        for n, (each, detector, asked) in enumerate(runs)
    ]


def sweep(recipe: Verifiable, detectors: dict[float, Detector], request: VerifyRequest) -> Tradeoff:
    """The required rows and the soak at each sensitivity, and the recordings that training did not see."""
    settings, standard = recipe.settings, recipe.standard
    held_out = [each for each in request.entries if each.file.resolve() not in request.trained_on]
    bench, table = (
        _bench(recipe, detectors[settings.trip.sensitivity], request),
        standard.break_times(settings.mains.volts),
    )
    return Sweep(bench, detectors).run(
        standard.name, required_rows(recipe), *_length(recipe, request), held_out, table
    )
