"""A monitor of a feeder's events, or a classifier of whole records, from simulation and from recordings."""

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from arcforge.errors import InputError
from arcforge.recipes.base import Detection, Recipe
from arcforge.recipes.incipient_cable.names import kind_of
from arcforge.recipes.incipient_cable.settings import FEEDER_RECORD, ClassifierSettings, RecordSettings
from arcforge.settings import SETTINGS_FILE, Data, Settings
from arcforge.simulation import feeder
from arcforge.tables import parse_table
from arcforge.training.scores import Evaluation
from arcforge_codegen.description import Detector

if TYPE_CHECKING:
    from arcforge.evaluation.targets import Target
    from arcforge.recipes.incipient_cable.feeders import SimulatedFeeders
    from arcforge.recipes.incipient_cable.monitor import MonitorTraining
    from arcforge.recipes.incipient_cable.training import Records
    from arcforge.recordings import Entry
    from arcforge.recordings.recording import Scale
    from arcforge.training.examples import TrainingExamples
    from arcforge.training.trained import TrainedModel

_SIMULATED_FULL_SCALE_V = 50_000.0
# A monitor that scores worse than this is compared with a classifier of whole records.
_POOR_BALANCED_ACCURACY = 0.7


def _earlier_network(root: Path) -> dict[str, str]:
    """What a model from before the monitor was trained with. A file that is silent still means that."""
    for path in (root / "build/model/model.json", *root.glob("own-model/*/model.json")):
        with suppress(OSError, ValueError, KeyError, TypeError):
            if "kinds" not in (origin := json.loads(path.read_bytes())["origin"])["record"]:
                return {"network": origin["simulation"]["network"]}
    return {}


def _simulated_record(given: dict[str, Any]) -> dict[str, Any]:
    record = FEEDER_RECORD | given
    with suppress(TypeError, AttributeError):  # The settings' own checks name what is wrong.
        spans = {
            name: _SIMULATED_FULL_SCALE_V
            if "voltage" in record.get("kinds", {}).get(name, kind_of(name))
            else feeder.FULL_SCALE_A
            for name in record["channels"]
        }
        record["full_scale"] = spans | record["full_scale"]
    return record


@dataclass(frozen=True)
class IncipientCable(Recipe):
    settings: ClassifierSettings

    settings_type = ClassifierSettings
    # Room for the largest record that `init` chooses, with VMD on each of eight channels and many classes.
    preset: ClassVar[dict[str, dict[str, Any]]] = {
        "budget": {"window_instructions": 10_000_000, "flash_bytes": 65_536, "ram_bytes": 73_728},
        "board": {"test_winding_pin": ""},  # Its burst would look like an event.
    }

    @classmethod
    def read_settings(cls, values: dict[str, Any], root: Path, source: Path | str) -> Settings:
        """What `[record]` leaves out is taken from the recordings, or else from the simulator."""
        record = values.get("record", {})
        if isinstance(record, dict):
            if not (manifests := parse_table(Data, values.get("data", {}), source).manifests):
                record = _simulated_record(record)
            elif (
                RecordSettings.model_fields.keys()
                - {"adc_bits", "trigger", "kinds", "meanings"}
                - record.keys()
            ):
                from arcforge.recipes.incipient_cable.survey import survey
                from arcforge.recordings import read_manifests

                record = survey(read_manifests([root / name for name in manifests]), record, source)
        if isinstance(simulation := values.get("simulation", {}), dict):
            values = values | {"simulation": _earlier_network(root) | simulation}
        return super().read_settings(values | {"record": record}, root, source)

    def replaced_by_recordings(self) -> dict[str, Iterable[str]]:
        is_unedited = dict(self.settings.record).items() >= FEEDER_RECORD.items()
        return {"record": FEEDER_RECORD} if is_unedited else {}

    @property
    def own_weights(self) -> Path | None:
        name = self.settings.training.weights
        if name == "reference":
            return None
        if not (path := self.root / name).is_file():
            raise InputError(f"{self.root / SETTINGS_FILE}: training.weights names {path}, which is no file")
        return path

    def rules(self) -> list[list[float]]:
        """The reference weights are not among them, since an upgrade must not replace a model."""
        return [[float(zlib.crc32(self.own_weights.read_bytes()))]] if self.own_weights else []

    def feeders(self, workers: int | None) -> "SimulatedFeeders":
        from arcforge.recipes.incipient_cable.feeders import SimulatedFeeders

        assert self.settings.monitor
        return SimulatedFeeders(self.settings, self.settings.monitor, self.simulation_folder, workers)

    def monitor_training(self, entries: Sequence["Entry"], workers: int | None) -> "MonitorTraining":
        from arcforge.datasets.recorded import read_records

        record = self.settings.record
        data = (
            read_records(entries, record.empty, record.classes, record.frames, 0) if entries else record.empty
        )

        from arcforge.recipes.incipient_cable.monitor import MonitorTraining

        return MonitorTraining(self.settings, self.feeders(workers), data, self.own_weights, workers)

    def simulate(self, workers: int | None) -> list[Path]:
        if not self.settings.monitor:
            return self._simulate_records(workers)
        feeders = self.feeders(workers)
        return [feeders.path] if len(feeders.examples) else []

    def _simulate_records(self, workers: int | None) -> list[Path]:
        from arcforge.datasets.shards import simulate_shards
        from arcforge.datasets.simulated import FeederEvents

        settings, record = self.settings, self.settings.record
        if settings.data.manifests:
            return []
        for name, value in FEEDER_RECORD.items():
            if name != "full_scale" and getattr(record, name) != value:
                raise InputError(
                    f"{self.root / SETTINGS_FILE}: data.manifests is empty, so the project trains "
                    f"on the simulated feeder, whose record.{name} is {json.dumps(value)}"
                )
        events = FeederEvents.in_windows(record.frames, record.empty.adc, settings.seed)
        return simulate_shards(events, settings.simulation.recordings, self.simulation_folder, workers)

    def records(self, entries: Sequence["Entry"], workers: int | None) -> "Records":
        from arcforge.datasets.recorded import read_records

        record = self.settings.record
        data, shards = record.empty, self._simulate_records(workers)
        if entries:
            # A trigger needs a window to learn the background in, and one in which the record can end.
            margin = record.shift_frames + record.frames * (record.normal is not None)
            data = read_records(entries, data, record.classes, record.frames, margin)

        from arcforge.recipes.incipient_cable.training import Records

        return Records(self.settings, data, shards or data.one_by_one(), workers)

    def train(self, entries: Sequence["Entry"], workers: int | None) -> "TrainedModel":
        settings = self.settings
        if not settings.monitor:
            model = self._train_on_records(entries, workers)
            if settings.wants_monitor:
                model.evaluation.remarks.append(
                    f"This is no live monitor, because {settings.why_no_monitor}."
                )
            return model
        model = self.monitor_training(entries, workers).trained()
        scores = model.evaluation.scores
        is_poor = bool(entries and scores) and scores[0].balanced_accuracy < _POOR_BALANCED_ACCURACY
        if is_poor and settings.training.features == "auto":
            # The labels may name what a monitor ignores, such as the phase or the size.
            other = self._train_on_records(entries, workers)
            if 1 - other.evaluation.scores[0].balanced_accuracy < (1 - scores[0].balanced_accuracy) / 2:
                other.evaluation.remarks.append(
                    f"This is no live monitor, because one had a balanced accuracy of only "
                    f'{scores[0].balanced_accuracy:.0%}. training.features = "event" insists on one.'
                )
                return other
        return model

    def _train_on_records(self, entries: Sequence["Entry"], workers: int | None) -> "TrainedModel":
        records = self.records(entries, workers)

        from arcforge.recipes.incipient_cable.training import train_on

        return train_on(records)

    def examples(
        self, model: "TrainedModel", entries: Sequence["Entry"], most: int, workers: int | None
    ) -> "TrainingExamples":
        if model.detector.severities:
            return self.monitor_training(entries, workers).examples(most)

        from arcforge.recipes.incipient_cable.training import classifier_examples

        return classifier_examples(self.records(entries, workers), model, most)

    def judged(self, model: "TrainedModel", workers: int | None) -> "TrainedModel":
        if self.settings.data.manifests:
            remark = "It has no score here, because it may have been trained on any of the recordings."
            return replace(model, evaluation=Evaluation(scores=[], remarks=[remark]))

        if model.detector.severities:
            from arcforge.training.int8 import Int8Model

            scores = self.monitor_training([], workers).simulated_scores(
                Int8Model(model.detector, model.tflite)
            )
            return replace(model, evaluation=Evaluation(scores=list(scores)))

        from arcforge.recipes.incipient_cable.training import judge_own

        return judge_own(self.records([], workers), model)

    def detect(
        self,
        file: str,
        detector: Detector,
        target: "Target",
        channel: str | None,
        scale: "Scale",
        rate: float | None,
    ) -> Detection:
        from arcforge.evaluation.classify import checked_counts, classify
        from arcforge.evaluation.events import monitor
        from arcforge.recordings import stream, stream_amperes
        from arcforge.recordings.records import choose_channels, require_scale

        names = choose_channels(Path(file), self.settings.record.channels, channel, scale)
        rate_hz, mains_hz = detector.front_end.rate_hz, self.settings.record.mains_hz
        if scale is None and self.settings.data.manifests:
            require_scale(Path(file), names, (self.root / name for name in self.settings.data.manifests))

        def read() -> Iterator[np.ndarray]:
            if self.settings.data.manifests or list(self.settings.record.channel_kinds.values()) != [
                "current"
            ]:
                return stream(file, rate_hz, names, scale, rate)
            # The simulated feeder's one channel is a current.
            amperes = stream_amperes(file, rate_hz, names[0], scale, rate, mains_hz, slowest_hz=0)
            return (block[:, None] for block in amperes)

        if detector.severities:
            return monitor(file, checked_counts(file, read(), detector, mains_hz), detector, target)
        return classify(file, read, detector, target)
