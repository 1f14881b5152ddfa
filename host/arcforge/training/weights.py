"""A staged network's float weights as a file, with the record of how they came about."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from arcforge.errors import InputError
from arcforge.store import pack, unpack
from arcforge.training.networks.staged import MAINS_FLAGS, StagedNetwork
from arcforge_codegen.files import write_file
from arcforge_codegen.front_ends.phase import PLAIN_FEATURES, PhaseFrontEnd

REFERENCE = Path(__file__).with_name("reference.npz")
SMALL_REFERENCE = REFERENCE.with_stem("reference-small")

_FORMAT = 1


@dataclass(frozen=True)
class Inputs:
    """What a network takes from its front end, by name."""

    points: int
    values: list[str]
    features: list[str]

    @classmethod
    def of(cls, front_end: PhaseFrontEnd) -> "Inputs":
        # Under other settings, a mode of the same number is another feature.
        settings = f" of {front_end.modes}, alpha {front_end.alpha}, {front_end.iterations} iterations"
        names = [name + settings * (n >= PLAIN_FEATURES) for n, name in enumerate(front_end.feature_names)]
        return cls(front_end.points, list(front_end.trace_values), names)

    def network(self, filters: int) -> StagedNetwork:
        return StagedNetwork(len(self.values), len(self.features), filters)


def by_name(columns: torch.Tensor, old: list[str], new: list[str]) -> torch.Tensor:
    """The last axis in the order of `new`, with zeros under any name that `old` lacks."""
    return functional.pad(columns, (0, 1))[..., [old.index(name) if name in old else -1 for name in new]]


@contextmanager
def reading(path: Path) -> Iterator[tuple[dict[str, Any], dict[str, torch.Tensor]]]:
    """A file's index and tensors. If they do not make a network within the block, the file is named."""
    try:
        arrays = unpack(path.read_bytes())
        index = json.loads(arrays.pop("index").item())
        if index["format"] != _FORMAT:
            raise InputError(f"{path} has format {index['format']}, which needs a newer arcforge")
        yield index, {name: torch.from_numpy(array) for name, array in arrays.items()}
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RuntimeError, EOFError, zipfile.BadZipFile):
        raise InputError(
            f"{path} is damaged, or is not a file that `arcforge pretrain` wrote for this recipe"
        ) from None


def write(path: Path, network: torch.nn.Module, index: dict[str, Any]) -> None:
    arrays = {name: values.numpy() for name, values in network.state_dict().items()}
    write_file(path, pack(arrays | {"index": np.array(json.dumps({"format": _FORMAT} | index))}))


def require_same_training(path: Path, record: dict[str, Any], asked: dict[str, Any]) -> None:
    """Before it is resumed. `record` is the last of the file's provenance."""
    if differing := [f"--{name} {record.get(name)}" for name in asked if record.get(name) != asked[name]]:
        raise InputError(
            f"{path} holds a training with {', '.join(differing)}; give the same to resume it, or name "
            "a new file and give this one as --start"
        )


@dataclass(frozen=True)
class Weights:
    network: StagedNetwork
    inputs: Inputs
    provenance: list[dict[str, Any]]
    """Each training that it went through, oldest first."""

    @classmethod
    def new(cls, front_end: PhaseFrontEnd, filters: int) -> "Weights":
        return cls(Inputs.of(front_end).network(filters), Inputs.of(front_end), [])

    @classmethod
    def load(cls, path: Path) -> "Weights":
        with reading(path) as (index, state):
            inputs = Inputs(**index["inputs"])
            network = inputs.network(index["filters"])
            network.load_state_dict(state)
            return cls(network, inputs, index["provenance"])

    def save(self, path: Path) -> None:
        shape = {"filters": self.network.filters, "inputs": asdict(self.inputs)}
        write(path, self.network, shape | {"provenance": self.provenance})

    def suited_to(self, front_end: PhaseFrontEnd) -> "Weights":
        """Inputs that the front end lacks are left out, and those that are new start from zero weight."""
        old, new, filters = self.inputs, Inputs.of(front_end), self.network.filters
        if old.points != new.points:
            size = "small" if old.points < new.points else "large"
            raise InputError(
                f'these weights take {old.points} points a half-cycle, so they need the size "{size}"'
            )
        network, state = new.network(filters), self.network.state_dict()
        taps = state["edges.weight"].unflatten(1, (-1, len(old.values)))
        pooled, features, flags = state["window.weight"].split(
            [2 * filters, len(old.features), MAINS_FLAGS], 1
        )
        state["edges.weight"] = by_name(taps, old.values, new.values).flatten(1)
        state["window.weight"] = torch.cat([pooled, by_name(features, old.features, new.features), flags], 1)
        network.load_state_dict(state)
        return Weights(network, new, self.provenance)

    @property
    def check(self) -> dict[str, Any]:
        """What the last training found at its end. It is empty until then."""
        return dict(self.provenance[-1].get("check", {}))

    @property
    def circuits(self) -> int:
        return sum(training["drawn"] for training in self.provenance)
