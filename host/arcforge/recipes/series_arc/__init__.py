"""The AFDD: a verdict on each window, and trip logic from a standard."""

import json
import zlib
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from arcforge.errors import InputError
from arcforge.recipes.base import Recipe, VerifyRequest
from arcforge.recipes.series_arc.settings import ArcSettings, SeriesArcSettings
from arcforge.settings import Settings
from arcforge.settings.channels import Voltage
from arcforge.standards import Standard, load_standard
from arcforge.standards.grades import grades_by_cycle, grades_of
from arcforge_codegen.description import Detector, FrontEnd, Grade
from arcforge_codegen.front_ends.half_cycle import HalfCycleFrontEnd
from arcforge_codegen.front_ends.phase import PhaseFrontEnd

if TYPE_CHECKING:
    from arcforge.datasets.captures import CaptureSet
    from arcforge.datasets.shards import Simulator
    from arcforge.evaluation.detect import ArcDetection
    from arcforge.evaluation.targets import Target
    from arcforge.evaluation.tradeoff import Tradeoff
    from arcforge.evaluation.verification import Verification
    from arcforge.recipes.series_arc.trainer import ArcJob
    from arcforge.recordings import Entry
    from arcforge.simulation.measurement import MeasurementChain
    from arcforge.training.examples import TrainingExamples
    from arcforge.training.int8 import Int8Model
    from arcforge.training.networks.grades import GradeNetwork
    from arcforge.training.trained import TrainedModel

# What a project with the half-cycle detector has, unless its file says otherwise.
_HALF_CYCLE: dict[str, dict[str, Any]] = {
    "training": {"features": "half-cycle", "network": "history", "filters": 28, "epochs": 16},
    "budget": {"window_instructions": 350_000, "flash_bytes": 32_768},
    "trip": {"processing_ms": 5},
}
_FEWEST_VALIDATING = 200
_SCORED_BEFORE = "These scores are from training, and trip.sensitivity has been changed since."


@dataclass(frozen=True)
class ArcRecipe(Recipe):
    """All of an arc detector but its simulator, its front end and its network."""

    settings: ArcSettings

    window: ClassVar[Literal["half-cycle", "cycle"]]
    """What each verdict is on."""

    @property
    @abstractmethod
    def front_end(self) -> FrontEnd: ...

    @property
    @abstractmethod
    def simulator(self) -> "Simulator": ...

    @abstractmethod
    def new_network(self, features: int, grades: int) -> "GradeNetwork": ...

    @staticmethod
    def required(recipe: Recipe, command: str) -> "ArcRecipe":
        if not isinstance(recipe, ArcRecipe):
            raise InputError(f"{command} is for arc detectors, not the recipe {recipe.settings.recipe}")
        return recipe

    @cached_property
    def standard(self) -> Standard:
        return load_standard(self.settings.trip.standard, self.root)

    @property
    def grades(self) -> dict[float, Grade]:
        window_s = self.front_end.window_frames / self.front_end.rate_hz
        delay_s = self.settings.trip.delay_s + self.settings.trip.boot_ms / 1000
        grades = grades_by_cycle if self.window == "cycle" else grades_of
        return grades(self.standard, self.settings.mains.volts, window_s, delay_s)

    @property
    def nuisance_share(self) -> float:
        return self.standard.nuisance_share * self.settings.trip.sensitivity

    @property
    def chain(self) -> "MeasurementChain":
        from arcforge.simulation.measurement import MeasurementChain
        from arcforge.simulation.sensor import Sensor

        mains, sensor = self.settings.mains, self.settings.sensor
        line = self.settings.extra_channels.get("voltage")
        return MeasurementChain(
            float(mains.volts),
            mains.hz,
            sensor.rate_hz,
            self.front_end.window_frames // (2 if self.window == "cycle" else 1),
            self.settings.adc,
            Sensor(float(sensor.bandwidth_hz), float(sensor.noise_a)),
            self.settings.seed,
            Sensor(float(line.bandwidth_hz), float(line.noise_v), 1) if isinstance(line, Voltage) else None,
        )

    @property
    def job(self) -> "ArcJob":
        from arcforge.recipes.series_arc.trainer import ArcJob

        return ArcJob(
            self.settings,
            self.chain,
            self.front_end,
            self.window,
            self.grades,
            self.nuisance_share,
            self.new_network,
        )

    def rules(self) -> list[list[float]]:
        counts = [[amps, grade.verdicts, grade.span_windows] for amps, grade in self.grades.items()]
        return [*counts, [self.nuisance_share]]

    def check_entries(self, entries: Sequence["Entry"]) -> None:
        from arcforge.recordings.arc_input import check_labels

        check_labels(entries)

    def simulate(self, workers: int | None) -> list[Path]:
        from arcforge.datasets.shards import simulate_shards

        return simulate_shards(
            self.simulator, self.settings.simulation.circuits, self.simulation_folder, workers
        )

    def recordings(self, entries: Sequence["Entry"]) -> "CaptureSet":
        from arcforge.datasets.recorded import read_currents
        from arcforge.datasets.simulated import current_alone

        return read_currents(entries, current_alone(self.chain), self.front_end.window_frames)

    def train(self, entries: Sequence["Entry"], workers: int | None) -> "TrainedModel":
        # A mistake in the recordings should show before the minutes of simulation.
        recordings, shards = self.recordings(entries), self.simulate(workers)

        from arcforge.recipes.series_arc.training import train_arc_detector

        return train_arc_detector(self.job, shards, recordings, workers)

    def examples(
        self, model: "TrainedModel", entries: Sequence["Entry"], most: int, workers: int | None
    ) -> "TrainingExamples":
        from arcforge.recipes.series_arc.training import arc_examples

        return arc_examples(self.job, model, self.simulate(workers), self.recordings(entries), most, workers)

    def judged(self, model: "TrainedModel", workers: int | None) -> "TrainedModel":
        from arcforge.recipes.series_arc.training import judge_own

        return judge_own(self.job, model, self.simulate(workers), workers)

    def _thresholds(self, model: "TrainedModel", workers: int | None) -> Callable[[float], "Int8Model"]:
        from arcforge.recipes.series_arc.sensitivity import thresholds_of

        circuits = repr((self.chain, self.settings.sensor.randomise, self.settings.simulation))
        return thresholds_of(model, circuits, partial(self.simulate, workers), self.root / "build", workers)

    def tradeoff(self, model: "TrainedModel", request: VerifyRequest) -> "Tradeoff":
        from arcforge.recipes.series_arc.sensitivity import SENSITIVITIES
        from arcforge.recipes.series_arc.verifying import sweep

        if not self.settings.simulation.circuits:
            raise InputError(
                "simulation.circuits is 0, so there are no healthy circuits to set thresholds on"
            )
        at_share = self._thresholds(model, request.workers)
        detectors = {each: at_share(each * self.standard.nuisance_share).detector for each in SENSITIVITIES}
        detectors = dict(sorted((detectors | {self.settings.trip.sensitivity: model.detector}).items()))
        return sweep(self.settings, self.standard, self.chain, detectors, request)

    def retuned(self, model: "TrainedModel", changed: set[str], workers: int | None) -> "TrainedModel | None":
        if changed != {"trip.sensitivity"} or not self.settings.simulation.circuits:
            return None
        from arcforge.simulation.examples import known_arc

        moved = self._thresholds(model, workers)(self.nuisance_share)
        remarks = [*dict.fromkeys([*model.evaluation.remarks, _SCORED_BEFORE])]
        return replace(
            model,
            detector=moved.detector,
            evaluation=model.evaluation.model_copy(update={"remarks": remarks}),
            known_input=known_arc(self.chain, moved.host, [model.known_input]),
        )

    def on_cases_of(self, other: Recipe) -> Recipe:
        theirs = self.required(other, "compare")
        if (self.settings.mains, self.standard) != (theirs.settings.mains, theirs.standard):
            raise InputError(
                f"{other.root} and {self.root} differ in [mains] or trip.standard, so share no trials"
            )
        shared = {"seed": theirs.settings.seed, "verify": theirs.settings.verify}
        return type(self)(self.root, self.settings.model_copy(update=shared))

    def verify(self, detector: Detector, request: VerifyRequest) -> "Verification":
        from arcforge.recipes.series_arc.verifying import verify

        return verify(self.settings, self.standard, self.chain, detector, request)

    def detect(
        self,
        file: str,
        detector: Detector,
        target: "Target",
        channel: str | None,
        scale: float | None,
        rate: float | None,
    ) -> "ArcDetection":
        from arcforge.evaluation.detect import detect_arcs
        from arcforge.recordings import stream_amperes

        blocks = stream_amperes(
            file, detector.front_end.rate_hz, channel, scale, rate, self.settings.mains.hz
        )
        return detect_arcs(file, blocks, detector, self.settings.mains.hz, target)


def _means_half_cycle(training: dict[str, Any], root: Path) -> bool:
    """The first release had no other, so its files do not say. They have every setting, or else a model."""
    if {"features", "network"} & training.keys():
        return training.get("features") == "half-cycle" or training.get("network") == "history"
    for path in (root / "build/model/model.json", *root.glob("own-model/*/model.json")):
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            if json.loads(path.read_bytes())["origin"]["training"].get("network", "history") == "history":
                return True
    return "leave_out_families" in training


@dataclass(frozen=True)
class SeriesArc(ArcRecipe):
    settings: SeriesArcSettings

    settings_type = SeriesArcSettings
    window = "half-cycle"
    preset: ClassVar[dict[str, dict[str, Any]]] = {
        "budget": {"window_instructions": 450_000, "flash_bytes": 65_536},
        # At 60 Hz, a step of the self-test holds up the next verdict.
        "trip": {"processing_ms": 5.5},
    }

    @classmethod
    def read_settings(cls, values: dict[str, Any], root: Path, source: Path | str) -> Settings:
        if isinstance(training := values.get("training", {}), dict) and _means_half_cycle(training, root):
            given = {name: table for name in _HALF_CYCLE if isinstance(table := values.get(name, {}), dict)}
            values = values | {name: _HALF_CYCLE[name] | table for name, table in given.items()}
        return super().read_settings(values, root, source)

    @property
    def is_staged(self) -> bool:
        return self.settings.training.network == "staged"

    @property
    def phase_front_end(self) -> PhaseFrontEnd:
        sensor, vmd = self.settings.sensor, self.settings.vmd
        modes = vmd.modes if self.settings.training.use_vmd else 0
        converter = sensor.adc_bits, float(sensor.full_scale_a)
        return PhaseFrontEnd(
            sensor.rate_hz, self.settings.mains.hz, *converter, modes, vmd.alpha, vmd.iterations
        )

    @property
    def own_weights(self) -> Path | None:
        name = self.settings.training.weights
        if name in ("reference", "none") or not self.is_staged:
            return None
        if not (self.root / name).is_file():
            raise InputError(f"training.weights: {name!r} is neither a file, nor reference, nor none")
        return self.root / name

    @property
    def _unstaged(self) -> "SeriesArc":
        """What a user's own network goes into."""
        training = self.settings.training.model_copy(update={"features": "half-cycle", "network": "history"})
        return replace(self, settings=self.settings.model_copy(update={"training": training}))

    @property
    def front_end(self) -> FrontEnd:
        if self.is_staged:
            return self.phase_front_end
        sensor, vmd = self.settings.sensor, dict(self.settings.vmd)
        return HalfCycleFrontEnd(sensor.rate_hz, self.settings.mains.hz, sensor.adc_bits, **vmd)

    @property
    def simulator(self) -> "Simulator":
        from arcforge.datasets.simulated import BranchCircuitsWithPauses

        return BranchCircuitsWithPauses(self.chain, self.settings.sensor.randomise)

    def new_network(self, features: int, grades: int) -> "GradeNetwork":
        from arcforge.training.networks.history import HistoryNetwork

        return HistoryNetwork(features, self.settings.training.filters, grades)

    def rules(self) -> list[list[float]]:
        """The reference weights are not among them, since an upgrade must not replace a model."""
        own = [[float(zlib.crc32(self.own_weights.read_bytes()))]] if self.own_weights else []
        return [*super().rules(), *own]

    def simulate(self, workers: int | None) -> list[Path]:
        if not self.is_staged:
            return super().simulate(workers)
        from arcforge.datasets.shards import simulate_shards
        from arcforge.datasets.trips import VALIDATION_STREAM, WideCircuits

        # The circuits to learn from are drawn afresh. Only those that set the threshold are stored.
        healthy = WideCircuits(self.chain, False, VALIDATION_STREAM, healthy=True)
        circuits = self.settings.simulation.circuits
        count = circuits and max(circuits // 10, _FEWEST_VALIDATING)
        return simulate_shards(healthy, count, self.simulation_folder / "validation", workers)

    def train(self, entries: Sequence["Entry"], workers: int | None) -> "TrainedModel":
        if not self.is_staged:
            return super().train(entries, workers)
        from arcforge.recipes.series_arc.staged import train_staged_detector

        return train_staged_detector(self, self.recordings(entries), workers)

    def around_own_network(
        self, model: "TrainedModel", entries: Sequence["Entry"], workers: int | None
    ) -> "TrainedModel":
        if not self.is_staged:
            return model
        from arcforge.recipes.series_arc.training import without_stages

        plain = self._unstaged
        return without_stages(plain.job, model, plain.simulate(workers), plain.recordings(entries), workers)

    def examples(
        self, model: "TrainedModel", entries: Sequence["Entry"], most: int, workers: int | None
    ) -> "TrainingExamples":
        return ArcRecipe.examples(self._unstaged, model, entries, most, workers)

    def judged(self, model: "TrainedModel", workers: int | None) -> "TrainedModel":
        return ArcRecipe.judged(self._unstaged, model, workers)

    def _thresholds(self, model: "TrainedModel", workers: int | None) -> Callable[[float], "Int8Model"]:
        return ArcRecipe._thresholds(self if model.detector.stages else self._unstaged, model, workers)
