"""What the stages ask of a recipe. Import heavy libraries in its methods, since every command loads it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, NoReturn, Protocol

from arcforge.errors import InputError
from arcforge.settings import Settings
from arcforge.tables import parse_table

if TYPE_CHECKING:
    from arcforge.evaluation.targets import Target
    from arcforge.evaluation.tradeoff import Tradeoff
    from arcforge.evaluation.verification import Verification
    from arcforge.recordings import Entry
    from arcforge.recordings.recording import Scale
    from arcforge.training.examples import TrainingExamples
    from arcforge.training.trained import TrainedModel
    from arcforge_codegen.description import Detector


class Detection(Protocol):
    def summary(self) -> str: ...

    def as_json(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class VerifyRequest:
    target_name: str
    target: "Target"
    entries: Sequence["Entry"]
    trained_on: set[Path]
    trials: int | None
    """None for the project's setting, as is the next."""
    soak_hours: float | None
    workers: int | None


class Size(NamedTuple):
    name: str
    recipe: "Recipe"
    sketch: Settings
    """These train a model of the same cost in moments."""


@dataclass(frozen=True)
class Recipe(ABC):
    root: Path
    """The project's folder."""
    settings: Settings

    settings_type: ClassVar[type[Settings]] = Settings
    preset: ClassVar[dict[str, dict[str, Any]]] = {}
    """By table, the values in which it differs from the defaults of its `settings_type`."""

    @classmethod
    def read_settings(cls, values: dict[str, Any], root: Path, source: Path | str) -> Settings:
        """From the values of a project's file, or of a stored model, which may be of an earlier release."""
        merged: dict[str, Any] = dict(cls.preset)
        for key, value in values.items():
            merged[key] = merged.get(key, {}) | value if isinstance(value, dict) else value
        return parse_table(cls.settings_type, merged, source, root)

    @classmethod
    def of(cls, root: Path, settings: Settings) -> "Recipe":
        """The settings may choose another class than the one that the recipe's name gives."""
        return cls(root, settings)

    @property
    def for_own_network(self) -> "Recipe":
        """The recipe of the detector that a user's own network goes into."""
        return self

    @property
    def simulation_folder(self) -> Path:
        return self.root / "build" / "simulation"

    def replaced_by_recordings(self) -> dict[str, Iterable[str]]:
        """By table, the settings that are to be taken from the project's first recordings."""
        return {}

    def check_entries(self, entries: Sequence["Entry"]) -> None:  # noqa: B027
        """Refuse a manifest's rows before they are added to the project."""

    def rules(self) -> list[list[float]]:
        """What training depends on besides the settings and the recordings."""
        return []

    def sizes(self) -> list[Size]:
        """Best first, where the budgets and the processor are to choose the model."""
        return []

    @abstractmethod
    def simulate(self, workers: int | None) -> list[Path]:
        """Bring the simulated training set up to date, and return its files."""

    @abstractmethod
    def train(self, entries: Sequence["Entry"], workers: int | None) -> "TrainedModel": ...

    @abstractmethod
    def detect(
        self,
        file: str,
        detector: "Detector",
        target: "Target",
        channel: str | None,
        scale: "Scale",
        rate: float | None,
    ) -> Detection: ...

    def around_own_network(
        self, model: "TrainedModel", entries: Sequence["Entry"], workers: int | None
    ) -> "TrainedModel":
        """`model`, with the detector that a user's own network is to fit."""
        return model

    def examples(
        self, model: "TrainedModel", entries: Sequence["Entry"], most: int, workers: int | None
    ) -> "TrainingExamples":
        """For a user's own network to learn from: none of those that `judged` uses."""
        self._refuse("features")

    def judged(self, model: "TrainedModel", workers: int | None) -> "TrainedModel":
        """A model with a user's own network, with its thresholds and scores found anew."""
        self._refuse("--model")

    def verify(self, detector: "Detector", request: VerifyRequest) -> "Verification":
        """For a recipe whose settings name a standard."""
        self._refuse("verify")

    def verify_together(
        self, runs: Sequence[tuple["Recipe", "Detector", VerifyRequest]]
    ) -> list["Verification"]:
        """`verify` of each, on cases that are simulated only once where their sensors are alike."""
        self._refuse("compare")

    def shortfall(self, result: "Verification") -> str | None:
        """How `result` is shorter than the check that the settings ask for."""
        return None

    def tradeoff(self, model: "TrainedModel", request: VerifyRequest) -> "Tradeoff":
        self._refuse("tradeoff")

    def retuned(self, model: "TrainedModel", changed: set[str], workers: int | None) -> "TrainedModel | None":
        """The model for today's settings, if the `changed` ones need no new training."""
        return None

    def on_cases_of(self, other: "Recipe") -> "Recipe":
        """The same, but that its `verify` draws the very trials and households of the other's."""
        self._refuse("compare")

    def _refuse(self, command: str) -> NoReturn:
        raise InputError(f"{command} is not for the recipe {self.settings.recipe}")
