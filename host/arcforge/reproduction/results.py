"""What the reproduction of any paper is made of, and how its finished trainings are kept."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from pydantic import BaseModel

from arcforge.progress import console
from arcforge.project.stamps import Stamp, fingerprint

Level = int | None
"""A signal-to-noise ratio in decibels, or None for no added noise."""


def level_name(level: Level) -> str:
    return "clean" if level is None else f"{level} dB"


class Trial(BaseModel):
    """One training of one method."""

    confusions: list[list[list[int]]]
    """On the test set, for each level of noise in turn. Rows are the truth."""
    cpu_seconds: float
    curve: list[tuple[int, float]] = []
    """Steps, and the validation accuracy after them."""

    def accuracy(self, level: int) -> float:
        confusion = self.confusions[level]
        return sum(row[n] for n, row in enumerate(confusion)) / sum(map(sum, confusion))


@dataclass(frozen=True)
class Job:
    folder: Path
    quick: bool
    repeats: int
    workers: int | None

    def trials(self, method: str, origin: str, train: Callable[[int], Trial]) -> list[Trial]:
        """`train(seed)` for each repeat. Each is stored as it ends, so an interruption loses one at most."""
        trials = []
        for seed in range(self.repeats):
            stamp = Stamp(self.folder / "trials" / f"{method}-{seed}.json")
            inputs = fingerprint(origin, version("arcforge"))
            if (stored := stamp.result(inputs)) is None:
                console.print(f"Training {method}" + (f", repeat {seed + 1}" if self.repeats > 1 else ""))
                stored = train(seed).model_dump()
                stamp.write(inputs, stored)
            trials.append(Trial.model_validate(stored))
        return trials


@dataclass(frozen=True)
class Row:
    method: str
    snr_db: Level
    accuracy: float
    """The mean over the repeats."""
    deviation: float | None
    paper_accuracy: float | None
    """On the paper's own data."""


@dataclass(frozen=True)
class Method:
    name: str
    description: str
    trials: list[Trial]
    paper: Mapping[Level, float]

    def accuracy(self, level: int = 0) -> float:
        return mean(trial.accuracy(level) for trial in self.trials)

    @property
    def cpu_seconds(self) -> float:
        return mean(trial.cpu_seconds for trial in self.trials)

    @property
    def steps(self) -> float:
        return mean(trial.curve[-1][0] if trial.curve else 0 for trial in self.trials)

    def rows(self, levels: Sequence[Level]) -> list[Row]:
        rows = []
        for index, level in enumerate(levels[: len(self.trials[0].confusions)]):
            deviation = stdev(t.accuracy(index) for t in self.trials) if len(self.trials) > 1 else None
            rows.append(Row(self.name, level, self.accuracy(index), deviation, self.paper.get(level)))
        return rows


@dataclass(frozen=True)
class Claim:
    statement: str
    holds: bool
    evidence: str


@dataclass(frozen=True)
class Reproduction:
    job: Job
    title: str
    """The paper's."""
    data: str
    classes: Sequence[str]
    levels: Sequence[Level]
    methods: dict[str, Method]
    claims: list[Claim]
    examples: dict[str, Any]
    """A waveform in amperes for each class."""
    rate_hz: int

    @property
    def report(self) -> Path:
        return self.job.folder / "report.html"

    @property
    def rows(self) -> list[Row]:
        return [row for method in self.methods.values() for row in method.rows(self.levels)]

    def as_json(self) -> dict[str, Any]:
        return {
            "rows": [asdict(row) for row in self.rows],
            "claims": [asdict(claim) for claim in self.claims],
            "training": {
                name: {"cpu_seconds": method.cpu_seconds, "steps": method.steps}
                for name, method in self.methods.items()
            },
            "basis": "simulated",
            "data": self.data,
            "quick": self.job.quick,
            "repeats": self.job.repeats,
            "report": str(self.report),
        }
