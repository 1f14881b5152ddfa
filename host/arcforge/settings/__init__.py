"""The settings of arcforge.toml that all recipes share. A field's description is its comment in the file."""

from typing import Any, Literal

from pydantic import Field, field_validator

from arcforge.settings.board import BoardSettings
from arcforge.tables import Table
from arcforge_codegen.prefix import DEFAULT_PREFIX, check_prefix

SETTINGS_FILE = "arcforge.toml"


def setting(default: Any, description: str, low: float | None = None, high: float | None = None) -> Any:
    return Field(default=default, description=description, ge=low, le=high)


class Data(Table):
    manifests: tuple[str, ...] = setting((), "Manifests of recordings to train on, relative to this file.")
    folds: int = setting(5, "Folds of the cross-validation by group on those recordings.", 2, 20)


class VmdSettings(Table):
    modes: int = setting(7, "Modes, each of which gives six features.", 1, 16)
    alpha: int = setting(2000, "The bandwidth penalty: higher makes narrower modes.", 50, 100_000)
    iterations: int = setting(3, "Moves of the centre frequencies. The device always runs them all.", 0, 100)


class Budget(Table):
    window_instructions: int = setting(350_000, "Instructions for the worst window, on the board's core.", 1)
    flash_bytes: int = setting(32_768, "Flash for the library alone.", 1)
    ram_bytes: int = setting(16_384, "RAM for the library alone, stack included.", 1)


class LibrarySettings(Table):
    prefix: str = setting(
        DEFAULT_PREFIX,
        "Starts the C names. Any other gives a copy in build/library, to link beside a second.",
    )

    @field_validator("prefix")
    @classmethod
    def _is_a_free_c_name(cls, prefix: str) -> str:
        return check_prefix(prefix)


class Settings(Table):
    """What every recipe has."""

    format: Literal[1] = setting(1, "The version of this file's layout.")
    recipe: str = setting("series-arc", "What the project builds. To change it, start a new project.")
    seed: int = setting(0, "The same seed and settings give the same model.", 0, 2**32 - 1)
    data: Data = Data()
    budget: Budget = Budget()
    library: LibrarySettings = LibrarySettings()
    board: BoardSettings = BoardSettings()

    def for_training(self) -> dict[str, Any]:
        """The settings that a trained model depends on."""
        return self.model_dump(mode="json", exclude={"budget", "library", "board", "verify"})

    @property
    def channel_names(self) -> tuple[str, ...]:
        """Empty if only the trained detector knows them."""
        return ()

    @property
    def limits(self) -> dict[str, int]:
        """The budgets, as they apply to this project."""
        return {name: getattr(self.budget, name) for name in Budget.model_fields}

    def check_wiring(self) -> None:
        """So that a wrong pin shows before the minutes of training."""
        self.board.description().check_wiring(len(self.channel_names) or 1)

    @property
    def processing_ms(self) -> float | None:
        """How soon after its window a verdict is due, if anything rests on that."""
        return None

    @property
    def standard_name(self) -> str | None:
        """The limits that `verify` checks against, if any apply."""
        return None

    @property
    def verify_manifests(self) -> tuple[str, ...]:
        return ()
