"""A project: a folder with one arcforge.toml, and the results of each stage under build/."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from arcforge.errors import InputError
from arcforge.recipes import DEFAULT_RECIPE, recipe_named
from arcforge.recipes.base import Recipe
from arcforge.settings import SETTINGS_FILE, Settings
from arcforge.settings.board import BoardSettings
from arcforge.tables import commented_toml, parse_table, read_toml
from arcforge_codegen.files import SCRATCH_FILES, remove_abandoned, write_file


def _settings(values: dict[str, Any], root: Path, source: Path | str) -> Settings:
    name = str(values.get("recipe", DEFAULT_RECIPE)).lower()
    return recipe_named(name, source).read_settings(values | {"recipe": name}, root, source)


def _reference(manifest: Path, root: Path, kind: str = "manifest") -> str:
    """Relative inside the project, so that it can move; absolute outside, for the same reason."""
    if not manifest.is_file():
        raise InputError(f"{manifest}: there is no such {kind}")
    path = manifest.resolve()
    return (path.relative_to(root.resolve()) if path.is_relative_to(root.resolve()) else path).as_posix()


@dataclass(frozen=True)
class Project:
    root: Path
    settings: Settings

    @classmethod
    def open(cls, directory: str | os.PathLike[str]) -> "Project":
        path = Path(directory) / SETTINGS_FILE
        if not path.is_file():
            raise InputError(f"{path} does not exist; start a project with `arcforge init` or `arcforge run`")
        return cls(Path(directory), _settings(read_toml(path), Path(directory), path))

    @classmethod
    def create(
        cls,
        directory: str | os.PathLike[str],
        recipe: str | None = None,
        manifests: Sequence[str | os.PathLike[str]] = (),
        board: str | None = None,
    ) -> "Project":
        """Write the settings of a new project, or give `manifests` and `board` to the one that is there."""
        root = Path(directory)
        path = root / SETTINGS_FILE
        references = list(dict.fromkeys(_reference(Path(manifest), root) for manifest in manifests))
        if board and board.lower().endswith(".toml"):
            board = _reference(root / board if (root / board).is_file() else Path(board), root, "board file")
        if path.exists():
            project = cls.open(root)
            if recipe and recipe.lower() != project.settings.recipe:
                raise InputError(
                    f"{path} is a {project.settings.recipe} project; use a new folder for {recipe}"
                )
            return project._with_board(board)._with_manifests(references)
        values: dict[str, Any] = {"recipe": recipe or DEFAULT_RECIPE, "data": {"manifests": references}}
        if board:
            parse_table(BoardSettings, {"name": board}, "--board", root)
            values["board"] = {"name": board}
        project = cls(root, _settings(values, root, "--recipe"))
        project._check_manifests()
        write_file(path, commented_toml(project.settings))
        return project

    def _check_manifests(self) -> None:
        if self.settings.data.manifests:
            from arcforge.recordings import read_manifests

            self.recipe.check_entries(read_manifests(self.paths(self.settings.data.manifests)))

    def _with_board(self, name: str | None) -> "Project":
        """Settings that were the old board's defaults become the new one's. The user's own stay."""
        if not name or name == self.settings.board.name:
            return self
        import tomlkit

        path = self.root / SETTINGS_FILE
        document: Any = tomlkit.parse(path.read_bytes().decode("utf-8-sig"))
        parse_table(BoardSettings, {"name": name}, "--board", self.root)
        kind = {key: value for key, value in document.unwrap().items() if key in ("recipe", "training")}
        defaults = [
            _settings(kind | {"board": {"name": each}}, self.root, path).model_dump(mode="json")
            for each in (self.settings.board.name, name)
        ]
        for title in (title for title in defaults[0] if defaults[0][title] != defaults[1][title]):
            table, (old, new) = document.setdefault(title, {}), (each[title] for each in defaults)
            table.update({key: new[key] for key in new if table.get(key, old[key]) == old[key] != new[key]})
        project = Project(self.root, _settings(document.unwrap(), self.root, path))
        write_file(path, tomlkit.dumps(document))
        return project

    def _with_manifests(self, references: list[str]) -> "Project":
        """The user's other settings, comments and layout stay as they are."""
        listed = self.settings.data.manifests
        known = {manifest.resolve() for manifest in self.paths(listed)}
        added = [name for name in references if (self.root / name).resolve() not in known]
        if not added:
            return self
        import tomlkit

        path = self.root / SETTINGS_FILE
        document: Any = tomlkit.parse(path.read_bytes().decode("utf-8-sig"))
        document.setdefault("data", {})["manifests"] = [*listed, *added]
        values = document.unwrap()
        replaced = {} if listed else self.recipe.replaced_by_recordings()
        for table, names in replaced.items():
            values[table] = {
                name: value for name, value in values.get(table, {}).items() if name not in names
            }
        project = Project(self.root, _settings(values, self.root, path))
        project._check_manifests()
        for table in replaced:
            document.setdefault(table, {}).update(project.settings.model_dump(mode="json")[table])
        write_file(path, tomlkit.dumps(document))
        return project

    @cached_property
    def recipe(self) -> Recipe:
        return recipe_named(self.settings.recipe, self.root / SETTINGS_FILE).of(self.root, self.settings)

    @property
    def build(self) -> Path:
        return self.root / "build"

    @property
    def device_json(self) -> Path:
        return self.build / "device.json"

    def paths(self, names: Sequence[str]) -> list[Path]:
        return [self.root / name for name in names]

    @cached_property
    def _lock(self) -> FileLock:
        return FileLock(self.build / ".lock", timeout=0)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other commands from writing to build/ meanwhile."""
        try:
            self.build.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout:
            raise InputError(f"{self.root}: another arcforge command is working on this project") from None
        except OSError as error:
            raise InputError(
                f"{self.build}: this command must write there, and cannot: {error.strerror}"
            ) from None
        try:
            if self._lock.lock_counter == 1:
                remove_abandoned(self.build.rglob(SCRATCH_FILES))
            yield
        finally:
            self._lock.release()
