"""What learning from recordings did to an arc detector's trips, as it is stored and reported."""

from typing import Literal

from pydantic import BaseModel

Stage = Literal["before", "held out", "trained on"]
"""The detector without any recordings, with those of other groups, and with all of them, as it ships."""

# So many more failures, or such a share of the cases, are worth a warning, though chance could explain them.
_NOTABLE_RISE, _NOTABLE_SHARE = 3, 0.03


class ExplainedCase(BaseModel):
    """The second or so that matters of a case that went wrong. Scores are in steps of the int8 output."""

    title: str
    start_s: float
    end_s: float
    amperes: list[float]
    """The lowest and highest current of each moment, in turn."""
    arc_s: float | None
    trip_s: float | None
    due_s: float | None = None
    """The last moment at which a trip would have been in time."""
    arc_scores: list[int] = []
    arc_threshold: int = 0
    trip_scores: list[int] = []
    evidence: list[float] = []
    """For each sector of the half-cycle, how far smoothing it lowers the arc score."""


class Break(BaseModel):
    seconds: float | None
    """From the arc's start until the contacts are open. None without a trip, or with one before the arc."""
    fault: str | None
    """None if it was in time."""

    def __str__(self) -> str:
        return (
            str(self.fault)
            if self.seconds is None
            else f"{1000 * self.seconds:.0f} ms{' (late)' * bool(self.fault)}"
        )


class ArcBreaks(BaseModel):
    name: str
    group: str
    amps: float
    limit_s: float | None
    breaks: dict[Stage, Break]


class GroupTrips(BaseModel):
    group: str
    healthy_s: float
    false_trips: dict[Stage, int]


class SimulatedCost(BaseModel):
    cases: str
    count: int
    before: int
    after: int
    """Those that fail."""


class TripScores(BaseModel):
    stages: list[Stage]
    sensitivity: float = 1
    """As it was in training."""
    arcs: list[ArcBreaks]
    groups: list[GroupTrips]
    """Those with healthy stretches."""
    costs: list[SimulatedCost]
    worst: list[ExplainedCase]

    def missed(self, stage: Stage) -> int:
        return sum(bool(arc.breaks[stage].fault) for arc in self.arcs)

    def false_trips(self, stage: Stage) -> int:
        return sum(group.false_trips[stage] for group in self.groups)

    def table(self) -> list[list[str]]:
        """With its header."""
        stages, rows = self.stages, [["", *self.stages]]
        if self.arcs:
            rows.append(
                [
                    f"not broken in time, of {len(self.arcs):,} recorded arcs",
                    *(str(self.missed(s)) for s in stages),
                ]
            )
        if seconds := sum(group.healthy_s for group in self.groups):
            rows.append(
                [
                    f"false trips, in {_duration(seconds)} of healthy recordings",
                    *(_rate(self.false_trips(s), seconds) for s in stages),
                ]
            )
        for cost in self.costs:
            failed = {"before": str(cost.before), "held out": "", "trained on": str(cost.after)}
            rows.append([f"failed, of {cost.count:,} simulated {cost.cases}", *(failed[s] for s in stages)])
        return rows

    def arc_table(self) -> list[list[str]]:
        rows = [
            [
                arc.name,
                arc.group,
                f"{arc.amps:.1f} A",
                f"{1000 * arc.limit_s:.0f} ms" if arc.limit_s else "must trip",
            ]
            + [str(arc.breaks[stage]) for stage in self.stages]
            for arc in self.arcs
        ]
        return [["recorded arc", "group", "current", "limit", *self.stages], *rows]

    def group_table(self) -> list[list[str]]:
        rows = [
            [
                each.group,
                _duration(each.healthy_s),
                *(_rate(each.false_trips[s], each.healthy_s) for s in self.stages),
            ]
            for each in sorted(self.groups, key=lambda each: -sum(each.false_trips.values()))
        ]
        return [["false trips by group", "healthy for", *self.stages], *rows]

    def warnings(self) -> list[str]:
        found = [
            f"Learning the recordings raised the failures from {cost.before} to {cost.after} of "
            f"{cost.count:,} simulated {cost.cases}; `arcforge verify` shows which."
            for cost in self.costs
            if cost.after - cost.before >= min(_NOTABLE_RISE, _NOTABLE_SHARE * cost.count)
        ]
        for what, count in (("missed arcs", self.missed), ("false trips", self.false_trips)):
            if {"before", "held out"} <= set(self.stages) and count("held out") > count("before"):
                found.append(
                    f"On held-out recordings, the {what} rose from {count('before')} to {count('held out')}."
                )
            if left := count("trained on"):
                found.append(f"Its own training recordings still have {what} ({left}); check their labels.")
        return found


def _duration(seconds: float) -> str:
    return f"{seconds / 3600:.2f} hours" if seconds >= 360 else f"{seconds:.3g} s"


def _rate(trips: int, seconds: float) -> str:
    return f"{trips:,} ({float(f'{3600 * trips / seconds:.2g}'):,g} an hour)" if trips else "0"
