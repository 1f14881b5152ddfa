"""Training the monitor's reference weights, for every set of channels at once."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from arcforge.datasets.events import UNFAMILIAR, EventExamples, paper_streams, three_phase_streams
from arcforge.parallel import parallel_map
from arcforge.simulation import feeder
from arcforge.store import Stored, pack, source_digest, unpack
from arcforge.training.events import REFERENCE, EventLabelling, EventWeights, Pool, input_names
from arcforge.training.fitting import Regime, fit, seed_torch
from arcforge.training.weights import require_same_training
from arcforge_codegen.description import Adc
from arcforge_codegen.front_ends.event import ROWS, EventFrontEnd
from arcforge_codegen.host import HostFrontEnd


def _monitor(rate_hz: int, mains_hz: int, *counts: int) -> EventFrontEnd:
    """`counts` are of phase currents, phase voltages, residual currents and residual voltages."""
    groups: list[Any] = [tuple(range(sum(counts[:n]), sum(counts[: n + 1]))) for n in range(len(counts))]
    return EventFrontEnd(rate_hz, mains_hz, 12, (1.0,) * sum(counts), *groups)


_PAPER = _monitor(feeder.RATE_HZ, feeder.MAINS_HZ, 1, 0, 0, 0)
# Each with its share of the three-phase examples.
_MONITORS = {
    _monitor(4096, 50, 3, 3, 1, 0): 0.3,
    _monitor(10_000, 60, 3, 3, 1, 0): 0.12,
    _monitor(3200, 50, 3, 3, 0, 0): 0.14,
    _monitor(4000, 50, 3, 0, 1, 0): 0.12,
    _monitor(6400, 50, 0, 0, 1, 0): 0.04,
    _monitor(4800, 60, 0, 0, 1, 1): 0.05,
    _monitor(3840, 60, 0, 3, 0, 0): 0.05,
    _monitor(7680, 60, 1, 1, 0, 0): 0.04,
    _monitor(5000, 50, 2, 0, 0, 0): 0.02,
    _PAPER: 0.12,
}
_INPUTS = list(dict.fromkeys(name for monitor in _MONITORS for name in input_names(monitor)))
_VIEWS = 3
_PAPER_EVERY = 3
_PART_FEEDERS = 1000
_ROUNDS = 10
_BATCH = 256
_STREAM = 0x5EED  # Sets these feeders apart from any project's.
_DATA_CODE = ("arcforge.simulation.feeder", "arcforge.datasets.events", "arcforge_codegen.front_ends.event")


def _part(hosts: Sequence[HostFrontEnd], key: tuple[int, ...], numbers: range) -> bytes:
    monitors, adc = list(_MONITORS), Adc.of_current(feeder.ADC_BITS, feeder.FULL_SCALE_A)
    found: list[list[tuple[np.ndarray, int, int]]] = [[] for _ in monitors]
    for number in numbers:
        rng = np.random.default_rng([_STREAM, *key, number])
        if number % _PAPER_EVERY:
            chosen = rng.choice(len(monitors), _VIEWS, p=list(_MONITORS.values())).tolist()
            streams = three_phase_streams(rng, [monitors[n] for n in chosen])
        else:
            chosen = [monitors.index(_PAPER)] * _VIEWS
            streams = list(paper_streams(rng, int(rng.integers(len(feeder.CLASSES))), adc, _VIEWS))
        for n, stream in zip(chosen, streams, strict=False):
            found[n] += [(row, kind, number) for row, kind in stream.labelled_records(hosts[n])]
    parts = []
    for monitor, records in zip(monitors, found, strict=True):
        examples = EventExamples.of(monitor, records)
        inputs = np.zeros((len(examples), ROWS, len(_INPUTS)), np.int8)
        inputs[..., [_INPUTS.index(name) for name in input_names(monitor)]] = examples.inputs
        parts.append(replace(examples, inputs=inputs))
    return pack(vars(EventExamples.joined(parts)))


def simulated(feeders: int, key: tuple[int, ...], folder: Path, workers: int | None) -> EventExamples:
    """In parts, which `folder` keeps for a training that is resumed."""
    spans = [range(feeders)[start : start + _PART_FEEDERS] for start in range(0, feeders, _PART_FEEDERS)]
    origin = (key, _MONITORS, _PAPER.sources())
    parts = {s: Stored(folder / f"feeders-{s.start:07d}.npz", repr((origin, s)), _DATA_CODE) for s in spans}
    if due := [span for span, part in parts.items() if not part.read()]:
        work = partial(_part, [HostFrontEnd(monitor) for monitor in _MONITORS], key)
        for span, content in zip(due, parallel_map(work, due, "Simulating feeders", workers), strict=True):
            parts[span].write(content)
    return EventExamples.joined([EventExamples(**unpack(part.path.read_bytes())) for part in parts.values()])


def pretrain(
    file: Path,
    circuits: int = 48_000,
    seed: int = 0,
    start: str = "reference",
    rate: float = 0.004,
    replays: float = 16,
    filters: int = 40,
    workers: int | None = None,
) -> Iterator[float]:
    """Train into `file`, or resume the same training there. `start` is `reference`, `none` or a file.

    After each round, it saves, and yields the share of the training that is done.
    """
    seed_torch(seed)
    asked = {"circuits": circuits, "seed": seed, "start": Path(start).name, "rate": rate, "replays": replays}
    if file.exists():
        weights = EventWeights.load(file)
        *earlier, record = weights.provenance or [{}]
        require_same_training(file, record, asked)
    else:
        origin = REFERENCE if start == "reference" else Path(start)
        weights = EventWeights.new(_INPUTS, filters) if start == "none" else EventWeights.load(origin)
        earlier, record = (
            weights.provenance,
            asked | {"command": "arcforge pretrain", "code": [], "rounds": 0},
        )
    if record["rounds"] == _ROUNDS:
        return
    folder = file.with_name(f"{file.name}.feeders")
    examples = simulated(circuits, (seed, len(earlier)), folder, workers)
    allowed = np.eye(UNFAMILIAR + 1, dtype=bool)[examples.kinds]
    objective = EventLabelling([Pool(examples.inputs, allowed, np.ones(len(examples)), _BATCH)])
    steps = max(round(replays * len(examples) / _BATCH / _ROUNDS), 1)
    code = f"{version('arcforge')} {source_digest(*_DATA_CODE, 'arcforge.training.events')[:12]}"
    for done in range(record["rounds"], _ROUNDS):
        seed_torch(seed * _ROUNDS + done)
        regime = Regime("adamw", rate, 0.05, "trapezoid", part=(done / _ROUNDS, (done + 1) / _ROUNDS))
        fit(weights.network, objective, regime, steps)
        record = record | {
            "code": list(dict.fromkeys([*record["code"], code])),
            "rounds": done + 1,
            "drawn": circuits,
        }
        replace(weights, provenance=[*earlier, record]).save(file)
        yield (done + 1) / _ROUNDS
    shutil.rmtree(folder)
