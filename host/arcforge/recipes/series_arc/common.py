"""What every arc detector does alike: its standard, its measuring chain, its thresholds and its checks."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal

from arcforge.errors import InputError
from arcforge.recipes.base import Recipe, VerifyRequest
from arcforge.recipes.series_arc.settings import ArcSettings
from arcforge.settings.channels import Voltage
from arcforge.standards import Standard, load_standard
from arcforge.standards.grades import grades_by_cycle, grades_of
from arcforge_codegen.description import Adc, Detector, FrontEnd, Grade

if TYPE_CHECKING:
    from arcforge.datasets.captures import CaptureSet
    from arcforge.evaluation.detect import ArcDetection
    from arcforge.evaluation.targets import Target
    from arcforge.evaluation.tradeoff import Tradeoff
    from arcforge.evaluation.verification import Verification
    from arcforge.recordings import Entry
    from arcforge.recordings.recording import Scale
    from arcforge.simulation.measurement import MeasurementChain
    from arcforge.training.trained import Levels, TrainedModel

_SENSITIVITIES = (0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
_SCORED_BEFORE = "These scores are from training, and trip.sensitivity has been changed since."


@dataclass(frozen=True)
class BaseArcRecipe(Recipe):
    settings: ArcSettings
    trained_adc: Adc | None = None
    """The settings' converter, with what training found out about its auxiliary channels."""

    window: ClassVar[Literal["half-cycle", "cycle"]]
    """What each verdict is on."""

    @property
    @abstractmethod
    def front_end(self) -> FrontEnd: ...

    @staticmethod
    def required(recipe: Recipe, command: str) -> "BaseArcRecipe":
        if not isinstance(recipe, BaseArcRecipe):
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
            self.trained_adc or self.settings.adc,
            Sensor(float(sensor.bandwidth_hz), float(sensor.noise_a)),
            self.settings.seed,
            Sensor(float(line.bandwidth_hz), float(line.noise_v), 1) if isinstance(line, Voltage) else None,
        )

    def chain_of(self, detector: Detector) -> "MeasurementChain":
        return replace(self, trained_adc=detector.adc).chain

    def rules(self) -> list[list[float]]:
        counts = [[amps, grade.verdicts, grade.span_windows] for amps, grade in self.grades.items()]
        return [*counts, [self.nuisance_share]]

    def check_entries(self, entries: Sequence["Entry"]) -> None:
        from arcforge.recordings.arc_input import check_labels

        check_labels(entries)

    def recordings(self, entries: Sequence["Entry"]) -> "CaptureSet":
        from arcforge.datasets.recorded import read_currents
        from arcforge.datasets.simulated import captures_of

        return read_currents(entries, captures_of(self.chain), self.front_end.window_frames)

    def training_recordings(self, entries: Sequence["Entry"]) -> "CaptureSet":
        """Read these first, so that a mistake in them shows before the minutes of simulation."""
        recordings = self.recordings(entries)
        if not self.settings.simulation.circuits and not recordings.has_both_labels:
            raise InputError(
                "simulation.circuits is 0, so data.manifests must list both normal and arc recordings"
            )
        return recordings

    def healthy_levels(self, model: "TrainedModel", workers: int | None) -> "Levels":
        """Those on which the model's thresholds were set."""
        return model.healthy_levels

    @property
    def thresholds_from_recordings(self) -> bool:
        """Whether held-out recordings take the place of the healthy circuits."""
        return False

    def _at_sensitivity(self, model: "TrainedModel", levels: "Levels", sensitivity: float) -> Detector:
        from arcforge.training.thresholds import with_margins

        share, alone = sensitivity * self.standard.nuisance_share, self.thresholds_from_recordings
        return with_margins(model.detector, model.tflite, levels, share, sensitivity if alone else None)

    def tradeoff(self, model: "TrainedModel", request: VerifyRequest) -> "Tradeoff":
        from arcforge.recipes.series_arc.verifying import sweep

        if (
            not len(levels := self.healthy_levels(model, request.workers))
            and not self.thresholds_from_recordings
        ):
            raise InputError(
                "this model has no healthy circuits to set thresholds on; raise simulation.circuits"
            )
        detectors = {each: self._at_sensitivity(model, levels, each) for each in _SENSITIVITIES}
        detectors = dict(sorted((detectors | {self.settings.trip.sensitivity: model.detector}).items()))
        return sweep(self, detectors, request)

    def retuned(self, model: "TrainedModel", changed: set[str], workers: int | None) -> "TrainedModel | None":
        if changed != {"trip.sensitivity"}:
            return None
        if not len(levels := self.healthy_levels(model, workers)) and not self.thresholds_from_recordings:
            return None
        from arcforge.simulation.examples import known_arc
        from arcforge_codegen.host import HostDetector
        from arcforge_codegen.library import generate_library

        detector = self._at_sensitivity(model, levels, self.settings.trip.sensitivity)
        host = HostDetector(generate_library(detector, model.tflite))
        remarks = [*dict.fromkeys([*model.evaluation.remarks, _SCORED_BEFORE])]
        return replace(
            model,
            detector=detector,
            evaluation=model.evaluation.model_copy(update={"remarks": remarks}),
            known_input=known_arc(self.chain_of(detector), host, [model.known_input]),
            healthy_levels=levels,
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

        return verify([(self, detector, request)])[0]

    def verify_together(self, runs: Sequence[tuple[Recipe, Detector, VerifyRequest]]) -> list["Verification"]:
        from arcforge.recipes.series_arc.verifying import verify

        return verify([(self.required(recipe, "compare"), *rest) for recipe, *rest in runs])  # type: ignore[misc]

    def shortfall(self, result: "Verification") -> str | None:
        return result.short_of(self.settings.verify.trials, self.settings.verify.soak_hours)

    def detect(
        self,
        file: str,
        detector: Detector,
        target: "Target",
        channel: str | None,
        scale: "Scale",
        rate: float | None,
    ) -> "ArcDetection":
        from arcforge.evaluation.detect import detect_arcs
        from arcforge.recordings import stream_sensors

        blocks = stream_sensors(
            file,
            detector.adc.channels,
            detector.front_end.rate_hz,
            channel,
            scale,
            rate,
            self.settings.mains.hz,
        )
        return detect_arcs(file, blocks, detector, self.settings.mains.hz, target)
