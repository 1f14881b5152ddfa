"""The AFDD: a verdict on each window, and trip logic from a standard."""

import json
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from arcforge.errors import InputError
from arcforge.recipes.base import Recipe, Size
from arcforge.recipes.series_arc.common import BaseArcRecipe
from arcforge.recipes.series_arc.settings import SeriesArcSettings
from arcforge.recipes.series_arc.sizes import sizes_to_try
from arcforge.recipes.series_arc.windowed import ArcRecipe, HalfCycleArc
from arcforge.settings import Settings
from arcforge_codegen.front_ends.phase import PhaseFrontEnd

if TYPE_CHECKING:
    from arcforge.recordings import Entry
    from arcforge.training.trained import TrainedModel

__all__ = ["ArcRecipe", "BaseArcRecipe", "HalfCycleArc", "SeriesArc"]

# What a project with the half-cycle detector has, unless its file says otherwise.
_HALF_CYCLE: dict[str, dict[str, Any]] = {
    "training": {"features": "half-cycle", "network": "history", "filters": 28, "epochs": 16},
    "budget": {"window_instructions": 350_000, "flash_bytes": 32_768},
    "trip": {"processing_ms": 5},
}
# There a detector may need its whole window.
_USUAL_CLOCK_HZ, _ON_A_SLOWER_CLOCK = 168_000_000, {"processing_ms": 10}
_FEWEST_VALIDATING = 200


def _means_half_cycle(training: dict[str, Any], root: Path) -> bool:
    """The first release had no other, so its files do not say. They have every setting, or else a model."""
    if {"features", "network"} & training.keys():
        return training.get("features") == "half-cycle" or training.get("network") == "history"
    for path in (root / "build/model/model.json", *root.glob("own-model/*/model.json")):
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            if json.loads(path.read_bytes())["origin"]["training"].get("network", "history") == "history":
                return True
    return "leave_out_families" in training


@dataclass(frozen=True)
class SeriesArc(BaseArcRecipe):
    """With the staged network."""

    settings: SeriesArcSettings

    settings_type = SeriesArcSettings
    window = "half-cycle"
    preset: ClassVar[dict[str, dict[str, Any]]] = {
        "budget": {"window_instructions": 450_000, "flash_bytes": 65_536},
        # At 60 Hz, a step of the self-test holds up the next verdict.
        "trip": {"processing_ms": 5.5},
    }

    @classmethod
    def read_settings(cls, values: dict[str, Any], root: Path, source: Path | str) -> Settings:
        if isinstance(training := values.get("training", {}), dict) and _means_half_cycle(training, root):
            given = {name: table for name in _HALF_CYCLE if isinstance(table := values.get(name, {}), dict)}
            values = values | {name: _HALF_CYCLE[name] | table for name, table in given.items()}
        settings, trip = super().read_settings(values, root, source), values.get("trip", {})
        if settings.board.description().processor.clock_hz < _USUAL_CLOCK_HZ and "processing_ms" not in trip:
            return super().read_settings(values | {"trip": trip | _ON_A_SLOWER_CLOCK}, root, source)
        return settings

    @classmethod
    def of(cls, root: Path, settings: Settings) -> Recipe:
        assert isinstance(settings, SeriesArcSettings)
        return (cls if settings.training.network == "staged" else HalfCycleArc)(root, settings)

    @property
    def for_own_network(self) -> Recipe:
        for key in self.settings.extra_channels:
            raise InputError(
                f"{key}.enabled: your own network gets the half-cycle features of the current alone"
            )
        return HalfCycleArc(self.root, self.settings)

    @property
    def front_end(self) -> PhaseFrontEnd:
        sensor, vmd = self.settings.sensor, self.settings.vmd
        training = self.settings.training
        modes = vmd.modes if training.use_vmd and training.size in ("fit", "large") else 0
        converter = sensor.adc_bits, float(sensor.full_scale_a)
        return PhaseFrontEnd(
            *(sensor.rate_hz, self.settings.mains.hz, *converter, modes, vmd.alpha, vmd.iterations),
            points=64 if training.size == "small" else 128,
            voltage=self.settings.voltage.enabled,
            auxiliaries=self.settings.auxiliaries,
        )

    @property
    def own_weights(self) -> Path | None:
        name = self.settings.training.weights
        if name in ("reference", "none"):
            return None
        if not (self.root / name).is_file():
            raise InputError(f"training.weights: {name!r} is neither a file, nor reference, nor none")
        return self.root / name

    @property
    def thresholds_from_recordings(self) -> bool:
        return not self.settings.simulation.circuits

    @property
    def weights_file(self) -> Path:
        from arcforge.training.weights import REFERENCE, SMALL_REFERENCE

        return self.own_weights or (SMALL_REFERENCE if self.settings.training.size == "small" else REFERENCE)

    def sizes(self) -> list[Size]:
        return sizes_to_try(self)

    def rules(self) -> list[list[float]]:
        """The reference weights are not among them, since an upgrade must not replace a model."""
        own = [[float(zlib.crc32(self.own_weights.read_bytes()))]] if self.own_weights else []
        return [*super().rules(), *own]

    def simulate(self, workers: int | None) -> list[Path]:
        from arcforge.datasets.shards import simulate_shards
        from arcforge.datasets.trips import VALIDATION_STREAM, WideCircuits

        # The circuits to learn from are drawn afresh. Only those that set the threshold are stored.
        healthy = WideCircuits(self.chain, False, VALIDATION_STREAM, healthy=True)
        circuits = self.settings.simulation.circuits
        count = circuits and max(circuits // 10, _FEWEST_VALIDATING)
        return simulate_shards(healthy, count, self.simulation_folder / "validation", workers)

    def train(self, entries: Sequence["Entry"], workers: int | None) -> "TrainedModel":
        from arcforge.datasets.backgrounds import with_backgrounds
        from arcforge.recipes.series_arc.learning import train_staged_detector

        recordings = self.training_recordings(entries)
        recipe = replace(self, trained_adc=with_backgrounds(recordings, self.front_end.window_frames))
        return train_staged_detector(recipe, entries, recordings, workers)
