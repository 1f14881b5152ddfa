"""The results of `verify`, as they are stored and reported."""

import math
import re
from collections.abc import Iterable
from typing import Literal
from xml.etree import ElementTree

from pydantic import BaseModel, ConfigDict

from arcforge.training.trip_scores import ExplainedCase

Measure = Literal["break time", "half-cycles", "trips", "no trip"]

SOAK_SEGMENT_S = 10.0
"""The time that each household of a soak runs for."""

# XML cannot hold these, even as character references.
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Failure(ExplainedCase):
    number: int = 0
    """Of its trial or household."""


class RowResult(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings")

    group: str
    name: str
    measure: Measure
    amps: float
    limit: float | None
    required: bool = True
    on_trip_curve: bool = False
    wide: bool = False
    """Whether it is arcforge's own, and no part of the standard."""
    basis: Literal["simulated", "measured"] = "simulated"
    """The standard's rows are simulated, and the user's own recordings measured."""
    trials: int
    measured: list[float]
    """Seconds or half-cycles for each trial; infinite where a trip was due and never came."""
    early_trips: int = 0
    """Trials that tripped before their arc, and so measured nothing."""
    failures: list[Failure]

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def worst(self) -> float | None:
        return max(self.measured, default=None)

    @property
    def margin(self) -> float | None:
        """The share of the limit that the worst trial left unused. A trial without a time leaves none."""
        if self.limit is None:
            return None
        return -math.inf if self.early_trips or self.worst is None else 1 - self.worst / self.limit

    def _amount(self, value: float) -> str:
        return f"{1000 * value:.0f} ms" if self.measure == "break time" else f"{value:.0f} half-cycles"

    def cells(self) -> tuple[str, str, str]:
        """The limit, the worst trial and the margin, in words."""
        if self.measure == "no trip":
            return "must not trip", "" if self.passed else "tripped", ""
        limit = "must trip" if self.limit is None else self._amount(self.limit)
        if self.worst == math.inf:
            return limit, "no trip", ""
        if self.early_trips:
            return limit, "trip before arc", ""
        if self.worst is None or self.margin is None:
            return limit, "", ""
        return limit, self._amount(self.worst), f"{self.margin:.0%}"


def tightest(rows: Iterable[RowResult]) -> RowResult | None:
    """The row with the least margin, of those that have a limit."""
    return min(
        (row for row in rows if row.margin is not None), key=lambda row: row.margin or 0.0, default=None
    )


def two_figures(value: float) -> str:
    """Without the exponent that `.2g` gives from 100 up."""
    return f"{float(f'{value:.2g}'):,g}"


def households_in(hours: float) -> int:
    return math.ceil(hours * 3600 / SOAK_SEGMENT_S)


class Soak(BaseModel):
    households: int
    hours: float
    """In service: a trip ends its household's time."""
    false_trips: int
    upper_per_hour: float
    """The 95% upper confidence bound on the rate of false trips, taken as a Poisson process."""
    tripped_households: list[int] = []
    failures: list[Failure]

    @property
    def duration(self) -> str:
        return f"{self.hours:.2f} hours" if self.hours >= 0.1 else f"{3600 * self.hours:.3g} seconds"

    def summary(self) -> str:
        return (
            f"{self.false_trips} of {self.households:,} simulated households tripped falsely, in "
            f"{self.duration} of service: {two_figures(self.false_trips / self.hours)} an hour, "
            f"and below {two_figures(self.upper_per_hour)} with 95% confidence"
        )


class Conditions(BaseModel):
    """The supply of the trials, and the delays that their break times include."""

    mains_v: float
    mains_hz: float
    processing_ms: float
    mechanism_ms: float
    boot_ms: float


class Verification(BaseModel):
    standard: str
    origin: str
    target: str
    conditions: Conditions | None = None
    unexercised: list[str] = []
    """Auxiliary channels, which hold only a healthy background in simulated rows and soaks."""
    rows: list[RowResult]
    soak: Soak | None
    wide_soak: Soak | None = None

    @property
    def required_rows(self) -> list[RowResult]:
        return [row for row in self.rows if row.required]

    @property
    def standard_rows(self) -> list[RowResult]:
        return [row for row in self.required_rows if row.basis == "simulated"]

    @property
    def recorded_rows(self) -> list[RowResult]:
        return [row for row in self.required_rows if row.basis == "measured"]

    @property
    def failed_rows(self) -> list[RowResult]:
        return [row for row in self.required_rows if not row.passed]

    @property
    def passed(self) -> bool:
        return not self.failed_rows and not (self.soak and self.soak.false_trips)

    @property
    def trials(self) -> int:
        return self.rows[0].trials

    @property
    def households(self) -> int:
        return self.soak.households if self.soak else 0

    def covers(self, other: "Verification") -> bool:
        """Whether it ran every trial and household of `other`. A longer run begins with a shorter one's."""
        return self.trials >= other.trials and self.households >= other.households

    def short_of(self, trials: int, soak_hours: float) -> str | None:
        """What it lacks of a check of this length."""
        counts = {
            "trials a row that verify.trials asks for": (self.trials, trials),
            "households that verify.soak_hours asks for": (self.households, households_in(soak_hours)),
        }
        lacking = [f"{ran:,} of the {due:,} {name}" for name, (ran, due) in counts.items() if ran < due]
        return f"`arcforge verify` ran only {', and '.join(lacking)}" if lacking else None

    def rows_summary(self) -> str:
        standard, own = (
            f"{sum(row.passed for row in rows)} of {len(rows)}"
            for rows in (self.standard_rows, self.recorded_rows)
        )
        text = f"{standard} required rows of {self.standard} pass (trials a row: {self.trials})"
        if self.unexercised:
            text += f"; simulated rows and soaks do not exercise {' or '.join(self.unexercised)}"
        return f"{text}; {own} of your recordings pass" if self.recorded_rows else text

    def summary(self) -> str:
        return f"{self.rows_summary()}; {self.soak.summary() if self.soak else 'no soak was run'}"

    def wide_summary(self) -> str:
        """Of the rows and households that do not decide the result. Empty if none were run."""
        rows = [row for row in self.rows if row.wide]
        failed, trials = sum(len(row.failures) for row in rows), sum(row.trials for row in rows)
        parts = [f"{failed} of {trials:,} trials fail in the {len(rows)} wide rows"] if rows else []
        parts += [f"in the wide soak, {self.wide_soak.summary()}"] if self.wide_soak else []
        return "; ".join(parts)

    def junit_xml(self) -> bytes:
        """A case for each row and each soak. A failed row that is not required shows as skipped."""
        suite = ElementTree.Element("testsuite", name=self.standard)

        def add(group: str, name: str, details: str, problem: str | None, failures: list[Failure]) -> None:
            case = ElementTree.SubElement(suite, "testcase", classname=group, name=name)
            if problem:
                ElementTree.SubElement(case, problem, message=details).text = "\n".join(
                    f.title for f in failures
                )
            ElementTree.SubElement(case, "system-out").text = details

        for row in self.rows:
            cells = zip(("limit", "worst", "margin"), row.cells(), strict=True)
            details = ", ".join(f"{name}: {cell}" for name, cell in cells if cell)
            problem = None if row.passed else "failure" if row.required else "skipped"
            add(
                row.group,
                row.name,
                f"{details}; {len(row.failures)} of {row.trials} failed",
                problem,
                row.failures,
            )
        for group, soak, problem in (
            ("soak", self.soak, "failure"),
            ("wide: soak", self.wide_soak, "skipped"),
        ):
            if soak:
                problem = problem if soak.false_trips else None
                add(group, "mixed, switching loads", soak.summary(), problem, soak.failures)
        for attribute, path in {"tests": "testcase", "failures": "*/failure", "skipped": "*/skipped"}.items():
            suite.set(attribute, str(len(suite.findall(path))))
        ElementTree.indent(suite)
        text = _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], ElementTree.tostring(suite, "unicode"))
        return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()
