"""The sizes of the staged detector, and which of them a project must try."""

from dataclasses import replace
from typing import TYPE_CHECKING

from arcforge.recipes.base import Size
from arcforge.recipes.series_arc.settings import SIZES, SeriesArcSettings, Simulation, Verify
from arcforge.settings import Data

if TYPE_CHECKING:
    from arcforge.recipes.series_arc import SeriesArc

_SKETCH = {"data": Data(), "simulation": Simulation(circuits=200), "verify": Verify()}


def _is_roomy(recipe: "SeriesArc") -> bool:
    """Whether it has at least the defaults, which the tests know to hold the large detector."""
    own = recipe.settings
    usual = recipe.read_settings({"training": {"features": "phase"}}, recipe.root, "the defaults")
    assert isinstance(usual, SeriesArcSettings)
    processor, usual_processor = (each.board.description().processor for each in (own, usual))
    return (
        all(limit >= getattr(usual.budget, name) for name, limit in own.budget)
        and processor.core == usual_processor.core
        and processor.clock_hz >= usual_processor.clock_hz
        and own.sensor.rate_hz <= usual.sensor.rate_hz
    )


def sizes_to_try(recipe: "SeriesArc") -> list[Size]:
    training = recipe.settings.training
    if training.size != "fit" or training.weights != "reference":
        return []
    names = [name for name in SIZES if training.use_vmd or name != "large"]
    sizes = []
    for name in names[:1] if _is_roomy(recipe) else names:
        settings = recipe.settings.model_copy(update={"training": training.model_copy(update={"size": name})})
        sizes.append(Size(name, replace(recipe, settings=settings), settings.model_copy(update=_SKETCH)))
    return sizes


def price_of_size(recipe: "SeriesArc") -> list[str]:
    """What the reference weights of a smaller size miss, beside the large ones."""
    from arcforge.training.weights import REFERENCE, Weights

    if recipe.front_end.modes or recipe.settings.training.weights != "reference":
        return []
    own, large = Weights.load(recipe.weights_file).check, Weights.load(REFERENCE).check
    return [
        f"At equal false trips, reference weights of this size miss {own['missed_without_vmd']:.1%} of "
        f"{own['arcs']:,} simulated arcs of every kind, and the large ones {large['missed']:.1%}."
    ]
