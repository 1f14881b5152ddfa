"""A simulated set on disk: shards of captures, which a rerun picks up."""

import io
import json
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
import soundfile

from arcforge.datasets.captures import Capture, CaptureSet
from arcforge.parallel import parallel_map
from arcforge.store import Stored, pack, unpack
from arcforge_codegen.description import Channel

_SHARD_CAPTURES = 400
# FLAC is only a quick lossless coder here; the true rate is stored beside it.
_FLAC_RATE_HZ = 48_000


class Simulator(Protocol):
    """Its `repr` names all that its captures depend on, as a frozen dataclass's does."""

    @property
    def empty(self) -> CaptureSet:
        """The set, without captures."""

    def capture(self, number: int) -> Capture:
        """The same again for the same number. All are equally long."""


def _shard(simulator: Simulator, numbers: range) -> bytes:
    captures, flac = [simulator.capture(number) for number in numbers], io.BytesIO()
    counts = np.concatenate([capture.counts.T for capture in captures], axis=None)
    soundfile.write(flac, counts, _FLAC_RATE_HZ, format="FLAC", compression_level=0.2)
    index = [astuple(simulator.empty), [(c.number, len(c.labels), c.group, c.name) for c in captures]]
    return pack(
        {
            "index": np.array(json.dumps(index).encode()),
            "flac": np.frombuffer(flac.getvalue(), np.uint8),
            "labels": np.concatenate([capture.labels for capture in captures]),
        }
    )


def read_shard(content: bytes) -> CaptureSet:
    stored = unpack(content)
    (source, channels, *timing, _), rows = json.loads(stored["index"].item())
    counts = soundfile.read(io.BytesIO(stored["flac"].tobytes()), dtype="int16")[0]
    labels = np.split(stored["labels"], np.cumsum([row[1] for row in rows]))
    captures = [
        Capture(number, counts.reshape(len(rows), len(channels), -1)[n].T, labels[n], group, name)
        for n, (number, _, group, name) in enumerate(rows)
    ]
    return CaptureSet(source, tuple(Channel(*channel) for channel in channels), *timing).of(captures)


def simulate_shards(simulator: Simulator, count: int, folder: Path, workers: int | None = None) -> list[Path]:
    """Simulate the shards that `folder` lacks, or holds damaged or from other settings or code."""
    code = ("arcforge.simulation", "arcforge.datasets", type(simulator).__module__)
    spans = [range(count)[start : start + _SHARD_CAPTURES] for start in range(0, count, _SHARD_CAPTURES)]
    shards = {s: Stored(folder / f"circuits-{s.start:06d}.npz", repr((simulator, s)), code) for s in spans}
    due = [span for span, shard in shards.items() if not shard.read()]
    contents = parallel_map(partial(_shard, simulator), due, "Simulating circuits", workers)
    for span, content in zip(due, contents, strict=True):
        shards[span].write(content)
    paths = [shard.path for shard in shards.values()]
    for stale in set(folder.glob("circuits-*.npz")) - set(paths):
        stale.unlink()
    return paths
