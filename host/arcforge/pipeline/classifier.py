"""What the settings of a classifier recipe mean to each stage."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from arcforge.errors import InputError
from arcforge.project import SETTINGS_FILE, Project
from arcforge.project.classifier_settings import ClassifierSettings
from arcforge_codegen.description import Detector
from arcforge_codegen.front_ends.record import RecordFrontEnd

if TYPE_CHECKING:
    from arcforge.evaluation.classify import Classification
    from arcforge.evaluation.targets import Target
    from arcforge.recordings import Entry
    from arcforge.training.trained import TrainedModel


@dataclass(frozen=True)
class ClassifierRecipe:
    project: Project
    settings: ClassifierSettings

    @property
    def front_ends(self) -> dict[str, RecordFrontEnd]:
        """Those that `training.features` leaves to choose from, the plainest first."""
        record, choice = self.settings.record, self.settings.training.features
        course = RecordFrontEnd(
            record.rate_hz,
            record.mains_hz,
            record.frames,
            record.adc_bits,
            record.sets,
            with_modes=False,
            **dict(self.settings.vmd),
        )
        modes = replace(course, with_modes=True)
        channels = replace(modes, sets=tuple((number,) for number in range(len(record.channels))))
        named = {"course": course, "modes": modes, "channels": channels}
        if choice != "auto":
            return {choice: named[choice]}
        return named if record.three_phase else {"course": course, "modes": modes}

    def rules(self) -> list[list[float]]:
        return []

    def simulate(self, workers: int | None) -> list[Path]:
        return []

    def train(self, entries: list["Entry"], workers: int | None) -> "TrainedModel":
        from arcforge.training.classifier_data import read_records

        if not entries:
            raise InputError(
                f"{self.project.root / SETTINGS_FILE}: data.manifests is empty, "
                f"and {self.settings.recipe} trains on recordings alone"
            )
        records = read_records(entries, self.settings.record)

        from arcforge.training.classifier import train_classifier

        return train_classifier(self.settings, self.front_ends, records, workers)

    def detect(
        self,
        file: str,
        detector: Detector,
        target: "Target",
        channel: str | None,
        scale: float,
        rate: float | None,
    ) -> "Classification":
        from arcforge.evaluation.classify import classify
        from arcforge.recordings import stream
        from arcforge.recordings.records import choose_channels

        names = choose_channels(Path(file), self.settings.record.channels, channel)
        return classify(
            file, partial(stream, file, detector.front_end.rate_hz, names, scale, rate), detector, target
        )
