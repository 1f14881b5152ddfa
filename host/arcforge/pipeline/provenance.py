"""What a detector was made from and with, for whoever must check it or make it again."""

import hashlib
import io
import json
import platform
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from arcforge import standards
from arcforge.errors import InputError
from arcforge.pipeline.stages import entries_of, files_of, may_train
from arcforge.project import SETTINGS_FILE, Project
from arcforge.project.generated import edited_files
from arcforge.project.own_model import own_model
from arcforge.reports.summary import Digest, Provenance
from arcforge_codegen.compilers import emulator, host_compiler, run_tool

_LIBRARIES = (
    *("numpy", "scipy", "numba", "soxr", "torch", "scikit-learn"),
    *("ai-edge-litert", "onnx", "platformio"),
)


def provenance_of(project: Project, model_hash: str) -> Provenance:
    settings, own, firmware = project.settings, own_model(project), project.build / "firmware"
    edited = sorted(edited_files(firmware))
    model = own.folder(project) if own else project.build / "model"
    standard = standard_file(project)
    by_role: dict[str, Iterable[Path]] = {
        "settings": [project.root / SETTINGS_FILE],
        "model": [model / "model.tflite", model / "model.json"],
        "firmware images": _images(project).values(),
        "edited sources": [firmware / name for name in edited],
        "standard": [standard] if standard else [],
        "recordings to verify": _recordings(project, settings.verify_manifests),
        "recordings to train on": _training_recordings(project),
    }
    digests = {
        role: [_digest(path, project.root) for path in dict.fromkeys(paths)]
        for role, paths in by_role.items()
    }
    return Provenance(
        model_hash,
        own,
        standard.read_text(encoding="utf-8-sig") if standard else None,
        edited,
        {role: found for role, found in digests.items() if found},
    )


def standard_file(project: Project) -> Path | None:
    name = project.settings.standard_name
    return None if name is None else standards.standard_file(name, project.root)


def _images(project: Project) -> dict[str, Path]:
    images = json.loads(project.device_json.read_bytes())["images"]
    return {image: project.build / path for image, path in images.items()}


def _recordings(project: Project, manifests: tuple[str, ...]) -> list[Path]:
    return [*project.paths(manifests), *files_of(entries_of(project, manifests))]


def _training_recordings(project: Project) -> list[Path]:
    """A clone that only checks a committed model may lack them."""
    try:
        return _recordings(project, project.settings.data.manifests)
    except InputError:
        if may_train():
            raise
        return []


def _digest(path: Path, root: Path) -> Digest:
    # A built-in standard is named as in the package, wherever that is installed.
    package = Path(standards.__file__).parents[1]
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    if path.is_relative_to(package):
        return Digest(path.relative_to(package.parent).as_posix(), sha256)
    return Digest((path.relative_to(root) if path.is_relative_to(root) else path).as_posix(), sha256)


def _compiler_of(image: Path) -> str:
    """As the image itself names it, since another compiler may be installed by now."""
    from elftools.elf.elffile import ELFFile

    comment = ELFFile(io.BytesIO(image.read_bytes())).get_section_by_name(".comment")
    return comment.data().decode(errors="replace").strip("\0").replace("\0", "; ") if comment else "unknown"


def tool_versions(project: Project) -> dict[str, str]:
    def first_line(program: str) -> str:
        return run_tool([program, "--version"], project.build).partition("\n")[0]

    images = _images(project)
    return {
        "arcforge": version("arcforge"),
        # A bare core has no production image.
        "compiler of the firmware": _compiler_of(images.get("production", images["qemu"])),
        "host compiler": first_line(host_compiler()),
        "emulator": first_line(emulator()),
        "system": platform.platform(),
        "Python": platform.python_version(),
        "libraries": ", ".join(f"{name} {version(name)}" for name in _LIBRARIES),
    }
