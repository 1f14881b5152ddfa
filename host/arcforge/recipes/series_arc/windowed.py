"""Arc detectors whose network learns each window's label, and which leave the trip to a counter."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from arcforge.recipes.series_arc.common import BaseArcRecipe
from arcforge.recipes.series_arc.settings import SeriesArcSettings
from arcforge_codegen.description import FrontEnd
from arcforge_codegen.front_ends.half_cycle import HalfCycleFrontEnd

if TYPE_CHECKING:
    from arcforge.datasets.shards import Simulator
    from arcforge.recipes.series_arc.trainer import ArcJob
    from arcforge.recordings import Entry
    from arcforge.training.examples import TrainingExamples
    from arcforge.training.networks.grades import GradeNetwork
    from arcforge.training.trained import Levels, TrainedModel


@dataclass(frozen=True)
class ArcRecipe(BaseArcRecipe):
    """All of such a detector but its simulator, its front end and its network."""

    @property
    @abstractmethod
    def simulator(self) -> "Simulator": ...

    @abstractmethod
    def new_network(self, features: int, grades: int) -> "GradeNetwork": ...

    @property
    def job(self) -> "ArcJob":
        from arcforge.recipes.series_arc.trainer import ArcJob

        return ArcJob(
            self.settings,
            self.chain,
            self.front_end,
            self.window,
            self.grades,
            self.nuisance_share,
            self.new_network,
        )

    def simulate(self, workers: int | None) -> list[Path]:
        from arcforge.datasets.shards import simulate_shards

        return simulate_shards(
            self.simulator, self.settings.simulation.circuits, self.simulation_folder, workers
        )

    def train(self, entries: Sequence["Entry"], workers: int | None) -> "TrainedModel":
        recordings, shards = self.training_recordings(entries), self.simulate(workers)

        from arcforge.recipes.series_arc.training import train_arc_detector

        return train_arc_detector(self.job, shards, recordings, workers)

    def examples(
        self, model: "TrainedModel", entries: Sequence["Entry"], most: int, workers: int | None
    ) -> "TrainingExamples":
        from arcforge.recipes.series_arc.training import arc_examples

        return arc_examples(self.job, model, self.simulate(workers), self.recordings(entries), most, workers)

    def judged(self, model: "TrainedModel", workers: int | None) -> "TrainedModel":
        from arcforge.recipes.series_arc.training import judge_own

        return judge_own(self.job, model, self.simulate(workers), workers)

    def healthy_levels(self, model: "TrainedModel", workers: int | None) -> "Levels":
        """The first release did not store them."""
        if len(model.healthy_levels) or not self.settings.simulation.circuits:
            return model.healthy_levels
        return self.judged(model, workers).healthy_levels


@dataclass(frozen=True)
class HalfCycleArc(ArcRecipe):
    """`series-arc` with `network = "history"`, and the detector that a user's own network goes into."""

    settings: SeriesArcSettings

    window = "half-cycle"

    @property
    def front_end(self) -> FrontEnd:
        sensor, vmd = self.settings.sensor, dict(self.settings.vmd)
        return HalfCycleFrontEnd(sensor.rate_hz, self.settings.mains.hz, sensor.adc_bits, **vmd)

    @property
    def simulator(self) -> "Simulator":
        from arcforge.datasets.simulated import BranchCircuitsWithPauses

        return BranchCircuitsWithPauses(self.chain, self.settings.sensor.randomise)

    def new_network(self, features: int, grades: int) -> "GradeNetwork":
        from arcforge.training.networks.history import HistoryNetwork

        return HistoryNetwork(features, self.settings.training.filters, grades)

    def around_own_network(
        self, model: "TrainedModel", entries: Sequence["Entry"], workers: int | None
    ) -> "TrainedModel":
        if not model.detector.stages:
            return model
        from arcforge.recipes.series_arc.training import without_stages

        return without_stages(self.job, model, self.simulate(workers), self.recordings(entries), workers)
