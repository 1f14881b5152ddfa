"""The simulated training set on disk: shards of equally long captures, which a rerun picks up."""

import io
import zipfile
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from arcforge.files import replacing
from arcforge.parallel import parallel_map
from arcforge.simulation.rig import Purpose, Rig
from arcforge.simulation.scenarios import training_circuit

CAPTURE_WINDOWS = 32

_FORMAT = 1
_SHARD_CIRCUITS = 400
_OWN_SENSOR_SHARE = 0.3
# FLAC is only a quick lossless coder here; the true rate is in the project.
_FLAC_RATE_HZ = 48_000


@dataclass(frozen=True)
class Shard:
    counts: NDArray[np.int16]
    """(circuits, frames)"""
    arc_amps: NDArray[np.float16]
    """(circuits, windows)"""
    families: NDArray[np.str_]
    """Each circuit's load families, the main one first, joined by `+`."""


def _simulate(rig: Rig, randomise_sensor: bool, indices: range) -> Shard:
    duration_s = CAPTURE_WINDOWS * rig.window_frames / rig.rate_hz
    rows = []
    for index in indices:
        dice = rig.dice(Purpose.TRAINING, duration_s, index)
        _, circuit = training_circuit(dice)
        capture = rig.capture(
            circuit, dice, any_sensor=randomise_sensor and not dice.chance(_OWN_SENSOR_SHARE)
        )
        rows.append((capture.counts, capture.arc_amps, "+".join(a.family for a in circuit.appliances)))
    return Shard(*map(np.array, zip(*rows, strict=True)))


def _is_current(path: Path, recipe: str) -> bool:
    try:
        with np.load(path) as stored:
            return str(stored["recipe"]) == recipe and stored.zip.testzip() is None
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return False


def _ensure_shard(rig: Rig, randomise_sensor: bool, folder: Path, indices: range) -> Path:
    path = folder / f"circuits-{indices.start:06d}.npz"
    recipe = repr((_FORMAT, version("arcforge"), rig, randomise_sensor, indices))
    if not _is_current(path, recipe):
        shard = _simulate(rig, randomise_sensor, indices)
        flac = io.BytesIO()
        soundfile.write(flac, shard.counts.ravel(), _FLAC_RATE_HZ, format="FLAC", compression_level=0.2)
        arrays = {"arc_amps": shard.arc_amps, "families": shard.families}
        with replacing(path) as scratch:
            np.savez(scratch, recipe=recipe, flac=np.frombuffer(flac.getvalue(), np.uint8), **arrays)  # type: ignore[arg-type]
    return path


def simulate_training_set(
    rig: Rig, circuits: int, randomise_sensor: bool, folder: Path, workers: int | None = None
) -> list[Path]:
    """Simulate the shards that `folder` lacks, or holds damaged or from other settings."""
    spans = [
        range(circuits)[start : start + _SHARD_CIRCUITS] for start in range(0, circuits, _SHARD_CIRCUITS)
    ]
    work = partial(_ensure_shard, rig, randomise_sensor, folder)
    paths = list(parallel_map(work, spans, "Simulating circuits", workers))
    for stale in set(folder.glob("circuits-*.npz")) - set(paths):
        stale.unlink()
    return paths


def read_shard(path: Path) -> Shard:
    with np.load(path) as stored:
        counts, _ = soundfile.read(io.BytesIO(stored["flac"].tobytes()), dtype="int16")
        arc_amps = stored["arc_amps"]
        return Shard(counts.reshape(len(arc_amps), -1), arc_amps, stored["families"])
