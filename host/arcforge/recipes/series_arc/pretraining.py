"""Training reference weights, for every mains at once, for as long as the user can spare."""

from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from arcforge.recipes.series_arc import SeriesArc
from arcforge.recipes.series_arc.staged import trip_source
from arcforge.store import source_digest
from arcforge.training.fitting import seed_torch
from arcforge.training.trips import Course
from arcforge.training.weights import REFERENCE, Weights, require_same_training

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


def _recipe(volts: int, hz: int, rate_hz: int, voltage: bool, seed: int) -> SeriesArc:
    values = {"seed": seed, "mains": {"volts": volts, "hz": hz}, "sensor": {"rate_hz": rate_hz}}
    values |= {"training": {"features": "phase"}, "voltage": {"enabled": voltage}}
    settings = SeriesArc.read_settings(values, Path(), "--seed")
    return SeriesArc(Path(), settings)  # type: ignore[arg-type]


def pretrain(
    file: Path,
    circuits: int,
    seed: int = 0,
    start: str = "reference",
    rate: float = 0.01,
    replays: float = 6,
    filters: int = 32,
    workers: int | None = None,
) -> Iterator[tuple[int, float]]:
    """Train into `file`, or resume the same training there. `start` is `reference`, `none` or a file.

    After each round, it saves, and yields the circuits so far and the share of the latest that were hard.
    """
    seed_torch(seed)
    recipes = [_recipe(*project, seed) for project in _PROJECTS]
    front_end = recipes[0].front_end
    asked = {"circuits": circuits, "seed": seed, "start": Path(start).name, "rate": rate, "replays": replays}
    if file.exists():
        weights = Weights.load(file)
        *earlier, record = weights.provenance or [{}]
        require_same_training(file, record, asked)
    else:
        origin = REFERENCE if start == "reference" else Path(start)
        weights = Weights.new(front_end, filters) if start == "none" else Weights.load(origin)
        weights, earlier = weights.suited_to(front_end), [dict(each, kept=[]) for each in weights.provenance]
        record = asked | {"command": "arcforge pretrain", "code": [], "rounds": 0, "kept": []}
    # Each training in a file's history has circuits of its own, whatever its seed.
    sources = []
    for recipe, share in zip(recipes, _PROJECTS.values(), strict=True):
        absent = len(front_end.trace_values) - len(recipe.front_end.trace_values)
        sources += [replace(trip_source(recipe, len(earlier)), absent_values=absent)] * share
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
        yield drawn.stop, sum(number in drawn for number in set(kept)) / len(drawn)
