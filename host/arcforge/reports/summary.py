"""What a report says: the results of every check, and what the detector was made from."""

from dataclasses import dataclass
from pathlib import Path

from arcforge.evaluation.hil import HilResult
from arcforge.evaluation.profile import Profile
from arcforge.evaluation.verification import Verification
from arcforge.project.own_model import OwnModel
from arcforge.training.scores import Evaluation


@dataclass(frozen=True)
class Summary:
    evaluation: Evaluation
    hil: HilResult
    profile: Profile
    over_budget: list[str]
    false_trips: list[str]
    """The titles of the model's own healthy examples on which it trips."""
    can_be_verified: bool
    verification: Verification | None
    report: Path
    tradeoff: list[list[str]] | None = None
    """The table of `tradeoff`, if that has run on this detector."""
    shortfall: str | None = None
    """How the verification is shorter than the project's settings ask for."""

    @property
    def failures(self) -> list[str]:
        failures = [] if self.hil.passed else ["the firmware in QEMU differs from the host"]
        failures += self.over_budget
        failures += [f"the detector trips on its own example {title!r}" for title in self.false_trips]
        if self.verification and not self.verification.passed:
            failures.append(f"`arcforge verify` failed: {self.verification.summary()}")
        return failures

    @property
    def passed(self) -> bool:
        """Whether no check that has run has failed. That includes `verify`, once it has run."""
        return not self.failures


@dataclass(frozen=True)
class Digest:
    name: str
    """From the project's folder, if the file is inside it."""
    sha256: str


@dataclass(frozen=True)
class Provenance:
    model_hash: str
    own_model: OwnModel | None
    standard_text: str | None
    edited: list[str]
    """Generated files of the firmware that someone has changed."""
    files: dict[str, list[Digest]]
    """By their role."""
