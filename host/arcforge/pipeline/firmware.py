"""From a given model to its sources and images, and their check against the host."""

import hashlib
import json
import platform
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from arcforge.errors import InputError
from arcforge.evaluation.hil import HilResult, adverse_streams, compare_with_host
from arcforge.progress import console, working
from arcforge.project import Project
from arcforge.project.generated import edited_files, naming_edits, with_edits, write_generated
from arcforge.project.own_model import own_model
from arcforge.store import Stamp, Stored, fingerprint
from arcforge.training.trained import TrainedModel
from arcforge_codegen.firmware import build_project, generate_project
from arcforge_codegen.host import HostDetector, host_flags, shared_library
from arcforge_codegen.library import Library, generate_library
from arcforge_codegen.network import Network, read_network
from arcforge_codegen.prefix import DEFAULT_PREFIX, with_prefix
from arcforge_codegen.rendering import Sources
from arcforge_hil import connect

QEMU = "qemu"
LIBRARY = "lib/arcforge/"


def library_edits(project: Project) -> dict[str, str]:
    edits = edited_files(project.build / "firmware").items()
    return {name.removeprefix(LIBRARY): text for name, text in edits if name.startswith(LIBRARY)}


def host_detector(project: Project, library: Library) -> HostDetector:
    """The library as the firmware has it, so with the user's edits."""
    folder = project.build / "firmware"
    edited = replace(library, sources=with_edits(folder, LIBRARY, library.sources))

    def compile_once(sources: Sources) -> bytes:
        origin = fingerprint(sources, platform.system(), platform.machine(), host_flags())
        stored = Stored(project.build / "host" / "library.bin", origin)
        if not (content := stored.read()):
            content = shared_library(sources)
            with suppress(OSError):  # A read-only project still works.
                stored.write(content)
        return content

    with naming_edits(folder), working("Compiling for this computer"):
        return HostDetector(edited, compile_once)


def _write_sources(project: Project, folder: Path, sources: Sources) -> None:
    if edited := write_generated(folder, sources, project.locked()):
        console.print(f"Keeping your edits to {', '.join(edited)}")


def _write_prefixed(project: Project, sources: Sources, original: Path) -> None:
    """The copy of the library in `original` under the project's prefix, if it has one."""
    folder, prefix = project.build / "library", project.settings.library.prefix
    if edited := sorted(edited_files(folder)):
        raise InputError(
            f"{folder}: nothing would check your edits to {', '.join(edited)}; "
            f"make them in {original} instead, and move these files away"
        )
    copy = {} if prefix == DEFAULT_PREFIX else with_prefix(sources, prefix)
    _write_sources(project, folder, {f"{prefix}/{path}": text for path, text in copy.items()})


def write_firmware(project: Project, model: TrainedModel) -> Library:
    library = generate_library(model.detector, model.tflite)
    known_verdicts = host_detector(project, library).run(model.known_input)
    sources = generate_project(
        library, project.settings.board.description(), model.known_input, known_verdicts
    )
    _write_sources(project, project.build / "firmware", sources)
    _write_prefixed(project, library.sources | library_edits(project), project.build / "firmware" / LIBRARY)
    return library


def write_network(project: Project) -> tuple[Network, Sources]:
    """The library of a network alone, and its sources with the user's edits."""
    own, folder = own_model(project), project.build / "network"
    assert own is not None
    path = own.folder(project) / "model.tflite"
    if not path.is_file() or hashlib.sha256(content := path.read_bytes()).hexdigest() != own.sha256:
        raise InputError(f"{path}: the copy of {own} is damaged; run `arcforge generate --model` again")
    console.print(f"Using {own} alone")
    network = read_network(content)
    _write_sources(project, folder, sources := network.library())
    sources |= edited_files(folder)
    _write_prefixed(project, sources, folder)
    return network, sources


def firmware_fingerprint(project: Project) -> str:
    """Of the sources as they are on disk, the images and device.json."""
    folder = project.build / "firmware"
    names = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    names = [name for name in names if not any(part.startswith((".", "__")) for part in name.parts)]
    return fingerprint(
        [n.as_posix() for n in names], files=[project.device_json, *(folder / n for n in names)]
    )


def compile_firmware(project: Project, library: Library) -> dict[str, int]:
    """Returns the library's `flash_bytes`, `ram_bytes` and `stack_bytes`."""
    stamp = Stamp(project.build / "built.json")
    if not stamp.result(firmware_fingerprint(project)):
        folder = project.build / "firmware"
        with project.locked(), naming_edits(folder), working("Building the firmware", announce=True):
            build_project(folder, library, project.settings.board.description(), project.device_json)
            stamp.write(firmware_fingerprint(project), True)
    return dict(json.loads(project.device_json.read_bytes())["library"])


def check_device(project: Project, model: TrainedModel, library: Library, target: str) -> HilResult:
    """QEMU is deterministic, so its result stands until its inputs change. A board is always run."""
    stamp = Stamp(project.build / "hil.json")
    streams = model.examples | adverse_streams(model.detector)
    digests = {title: zlib.crc32(counts.tobytes()) for title, counts in streams.items()}
    inputs = fingerprint(firmware_fingerprint(project), digests)
    if target == QEMU and (stored := stamp.result(inputs)):
        return HilResult.model_validate(stored)
    with (
        working(f"Comparing {target} with the host", announce=True),
        connect(project.device_json, target) as device,
    ):
        result = compare_with_host(device, target, host_detector(project, library), streams)
    if target == QEMU:
        stamp.write(inputs, result.model_dump())
    return result
