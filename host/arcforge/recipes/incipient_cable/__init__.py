"""A classifier of a feeder's events, from a simulated feeder or from recordings."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from arcforge.errors import InputError
from arcforge.recipes.base import Recipe
from arcforge.recipes.incipient_cable.settings import FEEDER_RECORD, ClassifierSettings, RecordSettings
from arcforge.settings import SETTINGS_FILE, Data, Settings
from arcforge.tables import parse_table
from arcforge.training.scores import Evaluation
from arcforge_codegen.description import Detector

if TYPE_CHECKING:
    from arcforge.evaluation.classify import Classification
    from arcforge.evaluation.targets import Target
    from arcforge.recipes.incipient_cable.training import Records
    from arcforge.recordings import Entry
    from arcforge.recordings.recording import Scale
    from arcforge.training.examples import TrainingExamples
    from arcforge.training.trained import TrainedModel

_LEAD_CYCLES = 3


@dataclass(frozen=True)
class IncipientCable(Recipe):
    settings: ClassifierSettings

    settings_type = ClassifierSettings
    # Room for the largest record that `init` chooses, with VMD on each of eight channels and many classes.
    preset: ClassVar[dict[str, dict[str, Any]]] = {
        "budget": {"window_instructions": 10_000_000, "flash_bytes": 49_152, "ram_bytes": 73_728},
        "board": {"test_winding_pin": ""},  # Its burst would look like an event.
    }

    @classmethod
    def read_settings(cls, values: dict[str, Any], root: Path, source: Path | str) -> Settings:
        """What `[record]` leaves out is taken from the recordings, or else from the simulator."""
        record = values.get("record", {})
        if isinstance(record, dict):
            if not (manifests := parse_table(Data, values.get("data", {}), source).manifests):
                record = FEEDER_RECORD | record
            elif RecordSettings.model_fields.keys() - {"adc_bits", "trigger"} - record.keys():
                from arcforge.recipes.incipient_cable.survey import survey
                from arcforge.recordings import read_manifests

                record = survey(read_manifests([root / name for name in manifests]), record, source)
        return super().read_settings(values | {"record": record}, root, source)

    def replaced_by_recordings(self) -> dict[str, Iterable[str]]:
        is_unedited = dict(self.settings.record).items() >= FEEDER_RECORD.items()
        return {"record": FEEDER_RECORD} if is_unedited else {}

    def simulate(self, workers: int | None) -> list[Path]:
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
        # Three windows each, with the event at any place among a window's frames.
        first = _LEAD_CYCLES * round(record.rate_hz / record.mains_hz)
        onsets = range(first, first + record.frames)
        events = FeederEvents(3 * record.frames, onsets, record.empty.adc, settings.seed)
        return simulate_shards(events, settings.simulation.recordings, self.simulation_folder, workers)

    def records(self, entries: Sequence["Entry"], workers: int | None) -> "Records":
        from arcforge.datasets.recorded import read_records

        record = self.settings.record
        data, shards = record.empty, self.simulate(workers)
        if entries:
            # A trigger needs a window to learn the background in, and one in which the record can end.
            margin = record.shift_frames + record.frames * record.trigger
            data = read_records(entries, data, record.classes, record.frames, margin)

        from arcforge.recipes.incipient_cable.training import Records

        return Records(self.settings, data, shards or data.one_by_one(), workers)

    def train(self, entries: Sequence["Entry"], workers: int | None) -> "TrainedModel":
        records = self.records(entries, workers)

        from arcforge.recipes.incipient_cable.training import train_on

        return train_on(records)

    def examples(
        self, model: "TrainedModel", entries: Sequence["Entry"], most: int, workers: int | None
    ) -> "TrainingExamples":
        from arcforge.recipes.incipient_cable.training import classifier_examples

        return classifier_examples(self.records(entries, workers), model, most)

    def judged(self, model: "TrainedModel", workers: int | None) -> "TrainedModel":
        if self.settings.data.manifests:
            remark = "It has no score here, because it may have been trained on any of the recordings."
            return replace(model, evaluation=Evaluation(scores=[], remarks=[remark]))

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
    ) -> "Classification":
        from arcforge.evaluation.classify import classify
        from arcforge.recordings import stream, stream_amperes
        from arcforge.recordings.records import choose_channels, require_scale

        names = choose_channels(Path(file), self.settings.record.channels, channel, scale)
        rate_hz, mains_hz = detector.front_end.rate_hz, self.settings.record.mains_hz
        if scale is None and self.settings.data.manifests:
            require_scale(Path(file), names, (self.root / name for name in self.settings.data.manifests))

        def read() -> Iterator[np.ndarray]:
            if self.settings.data.manifests:
                return stream(file, rate_hz, names, scale, rate)
            # The simulated feeder's one channel is a current.
            amperes = stream_amperes(file, rate_hz, names[0], scale, rate, mains_hz, slowest_hz=0)
            return (block[:, None] for block in amperes)

        return classify(file, read, detector, target)
