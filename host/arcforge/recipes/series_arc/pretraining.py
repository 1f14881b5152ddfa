"""Training reference weights, for every mains at once, for as long as the user can spare."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from arcforge.datasets.captures import Capture
from arcforge.datasets.trips import TEST_STREAM, TripExample, TripSource, WideCircuits
from arcforge.parallel import parallel_map
from arcforge.recipes.series_arc import SeriesArc
from arcforge.recipes.series_arc.staged import trip_source
from arcforge.store import source_digest
from arcforge.training.fitting import seed_torch
from arcforge.training.networks.staged import StagedNetwork
from arcforge.training.trips import Course, in_parts, stacked
from arcforge.training.weights import REFERENCE, Weights, require_same_training
from arcforge_codegen.front_ends.phase import PLAIN_FEATURES

# Volts, hertz, samples a second, and whether the voltage is measured: circuits in a hundred.
_PROJECTS = {
    (230, 50, 50_000, True): 17,
    (120, 60, 50_000, True): 7,
    (230, 50, 50_000, False): 48,
    (120, 60, 50_000, False): 18,
    (230, 60, 50_000, False): 5,
    (120, 50, 50_000, False): 1,
    (230, 50, 12_500, False): 2,
    (230, 50, 5000, False): 2,
}
_CODE = ("arcforge.simulation", "arcforge.datasets", "arcforge.training", "arcforge_codegen.front_ends")
_FILTERS = {"large": 32, "small": 14}
# The same circuits check every training, so that their figures compare.
_CHECK_PROJECT, _CHECK_SEED, _CHECK_CIRCUITS, _CHECK_FALSE_TRIPS = (230, 50, 50_000, False), 95, 4000, 0.005


def _recipe(volts: int, hz: int, rate_hz: int, voltage: bool, seed: int, size: str = "large") -> SeriesArc:
    values = {"seed": seed, "mains": {"volts": volts, "hz": hz}, "sensor": {"rate_hz": rate_hz}}
    values |= {"training": {"features": "phase", "size": size}, "voltage": {"enabled": voltage}}
    settings = SeriesArc.read_settings(values, Path(), "--seed")
    return SeriesArc(Path(), settings)  # type: ignore[arg-type]


@dataclass(frozen=True, kw_only=True)
class _Taught(TripSource):
    teacher: StagedNetwork
    teachers_source: TripSource

    def example(self, capture: Capture) -> TripExample:
        with torch.no_grad():
            logits = self.teacher(*stacked([self.teachers_source.example(capture)])[:3])
        return super().example(capture)._replace(taught=logits[0].numpy())


def _sources(seed: int, size: str, values: int, earlier: int, teacher: Weights | None) -> list[TripSource]:
    sources = []
    for project, share in _PROJECTS.items():
        recipe, large = _recipe(*project, seed, size), _recipe(*project, seed)
        source = replace(
            trip_source(recipe, earlier), absent_values=values - len(recipe.front_end.trace_values)
        )
        if teacher:
            network = teacher.suited_to(large.front_end).network
            source = _Taught(**vars(source), teacher=network, teachers_source=trip_source(large, earlier))
        sources += [source] * share
    return sources


def _highest(network: StagedNetwork, source: TripSource, numbers: Sequence[int]) -> NDArray[np.float32]:
    """By circuit, with VMD and without: the top trip logit where none may be, and where one is due."""
    circuits = WideCircuits(source.circuits.chain, False, TEST_STREAM)
    traces, features, mains, _, trips, weights = stacked(
        [source.example(circuits.capture(n)) for n in numbers]
    )
    plain = features * (torch.arange(features.shape[2]) < PLAIN_FEATURES)
    with torch.no_grad():
        logits = torch.stack([network(traces, each, mains)[..., 1] for each in (features, plain)], 1)
    early, due = (logits.where(trips[:, None] == side, -np.inf).amax(2) for side in (-1, 1))
    return np.stack([early, due.where(weights[:, None] >= 1, np.nan)], 1)


def _check(weights: Weights, size: str, circuits: int, workers: int | None) -> dict[str, Any]:
    recipe = _recipe(*_CHECK_PROJECT, _CHECK_SEED, size)
    work = partial(_highest, weights.suited_to(recipe.front_end).network, trip_source(recipe, 0))
    early, due = np.concatenate(
        [*parallel_map(work, in_parts(range(circuits)), "Checking", workers)]
    ).swapaxes(0, 1)
    due = due[~np.isnan(due[:, 0])]
    missed = (due <= np.quantile(early, 1 - _CHECK_FALSE_TRIPS, 0, method="higher")).sum(0) / max(len(due), 1)
    return {"circuits": circuits, "arcs": len(due), "missed": missed[0], "missed_without_vmd": missed[1]}


def pretrain(
    file: Path,
    circuits: int = 1_000_000,
    seed: int = 0,
    start: str = "reference",
    rate: float = 0.01,
    replays: float = 5,
    filters: int | None = None,
    workers: int | None = None,
    size: str = "large",
    teacher: str = "none",
) -> Iterator[str]:
    """Train into `file`, or resume the same training there. It saves after each round, and yields its news.

    `start` and `teacher` are `reference`, `none` or a file.
    """
    seed_torch(seed)
    widest = _recipe(*next(iter(_PROJECTS)), seed, size)
    asked = {"circuits": circuits, "seed": seed, "start": Path(start).name, "rate": rate, "replays": replays}
    asked |= {"size": size, "teacher": Path(teacher).name}
    if file.exists():
        weights = Weights.load(file)
        *earlier, record = weights.provenance or [{}]
        require_same_training(file, record, asked)
    else:
        if start == "none":
            weights = Weights.new(widest.front_end, filters or _FILTERS[size])
        else:
            weights = Weights.load(widest.weights_file if start == "reference" else Path(start))
        weights = weights.suited_to(widest.front_end)
        earlier = [dict(each, kept=[]) for each in weights.provenance]
        record = asked | {"command": "arcforge pretrain", "code": [], "rounds": 0, "kept": []}
    teachers = (
        None if teacher == "none" else Weights.load(REFERENCE if teacher == "reference" else Path(teacher))
    )
    # Each training in a file's history has circuits of its own, whatever its seed.
    sources = _sources(seed, size, len(weights.inputs.values), len(earlier), teachers)
    course = Course(sources, circuits, replays, rate, seed)
    code = f"{version('arcforge')} {source_digest(*_CODE)[:12]}"
    for pool in course.follow(weights.network, workers, record["rounds"], record["kept"]):
        drawn, rounds = course.numbers(record["rounds"]), record["rounds"] + 1
        kept = [example.number for example in pool]
        record = record | {
            "code": list(dict.fromkeys([*record["code"], code])),
            "rounds": rounds,
            "drawn": drawn.stop,
            "kept": kept if rounds < course.rounds else [],
        }
        replace(weights, provenance=[*earlier, record]).save(file)
        hard = sum(number in drawn for number in set(kept)) / len(drawn)
        yield f"{drawn.stop:,} of {circuits:,} circuits; {hard:.1%} of the latest were hard enough to keep"
    if not (check := record.get("check")):
        check = _check(weights, size, min(circuits, _CHECK_CIRCUITS), workers)
        replace(weights, provenance=[*earlier, record | {"check": check}]).save(file)
    yield (
        f"Where {_CHECK_FALSE_TRIPS:.1%} of {check['circuits']:,} fixed circuits trip falsely, it misses "
        f"{check['missed']:.1%} of their {check['arcs']:,} arcs"
    )
