"""Building the images with PlatformIO, and telling the bench about them."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import zlib
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from arcforge_codegen.compilers import cross_tool, host_compiler, scratch_folder
from arcforge_codegen.errors import BuildFailed, DoesNotFit
from arcforge_codegen.files import write_file
from arcforge_codegen.firmware.board import Board
from arcforge_codegen.firmware.footprint import measure_library
from arcforge_codegen.library import Library

_DEVICE_JSON_VERSION = 1
# Beside a verdict's features: the main loop, an interrupt and the guard at the stack's end.
_APPLICATION_STACK_BYTES = 1024
_OFFLINE = {
    "PLATFORMIO_SETTING_ENABLE_TELEMETRY": "no",
    "PLATFORMIO_DISABLE_UPGRADE_CHECK": "true",
    "PLATFORMIO_SETTING_CHECK_PLATFORMIO_INTERVAL": "100000",
    "PLATFORMIO_NO_ANSI": "true",
}


def _run_platformio(project: Path, core: Path, board: Board) -> None:
    # The user's own PlatformIO settings could move the output or change the flags.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PLATFORMIO_")}
    with subprocess.Popen(
        [
            sys.executable,
            "-m",
            "platformio",
            "run",
            "--silent",
            *(f"-eoffline-{image}" for image in board.images),
        ],
        cwd=project,
        env=inherited | _OFFLINE | {"PLATFORMIO_CORE_DIR": str(core)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        process_group=0,
    ) as process:
        try:
            output, _ = process.communicate()
        except BaseException:
            # SCons and the compilers would outlive PlatformIO, and write into a folder that is being removed.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    if overflow := re.search(r"region `(\w+)' overflowed by (\d+) bytes", output):
        memory, excess = overflow.groups()
        raise DoesNotFit(
            f"the firmware needs {excess} bytes more {memory} than the {board.name} has; choose a "
            f"smaller detector{' or a smaller board.buffer_samples' if memory == 'RAM' else ''}"
        )
    if process.returncode:
        # Between its greeting and the end of the first image that failed.
        messages = output.rpartition("has been installed!")[2].partition("\n====")[0]
        raise BuildFailed(f"PlatformIO failed:\n{messages.strip()[:3000]}")


def build_project(project_dir: Path, library: Library, board: Board, device_json: Path) -> None:
    """Build the project that `generate_project` made into `project_dir/images`, and write `device_json`."""
    cross_tool()
    host_compiler()
    images = {image: project_dir / "images" / f"{image}.elf" for image in board.images}
    detector, front_end = library.detector, library.detector.front_end
    core, chip = board.processor.core, board.hardware and board.hardware.chip

    # In a copy, because SCons gives a meaning to several characters that a folder's name may hold.
    with scratch_folder() as scratch:
        copy = shutil.copytree(
            project_dir, scratch / "project", ignore=shutil.ignore_patterns(".*", "images")
        )
        _run_platformio(copy, scratch / "core", board)
        built = copy / ".pio" / "build"
        programs = {
            path.stem.removeprefix("offline-"): path.read_bytes() for path in built.glob("*/offline-*.elf")
        }
        if missing := [image for image in board.images if image not in programs]:
            raise BuildFailed(f"PlatformIO did not build the {missing[0]} image")
        footprint = measure_library(
            next(built.glob(f"{core.name}/lib*/")), copy / "lib/arcforge/include", core.name
        )
        features = len(front_end.feature_names)
        room = board.stack_bytes(features) - _APPLICATION_STACK_BYTES - 2 * features
        if footprint.stack_bytes > room:
            raise DoesNotFit(f"the library may use {footprint.stack_bytes} bytes of stack, and has {room}")

        description = {
            "version": _DEVICE_JSON_VERSION,
            "model_hash": library.model_hash,
            "board": board.name,
            "clock_hz": board.processor.clock_hz,
            "qemu_machine": core.emulator.arguments,
            "qemu_has_usart": bool(chip and chip.emulated_usart),
            "openocd_target": chip.openocd_target if chip else "",
            "baud": board.baud,
            "rate_hz": front_end.rate_hz,
            "channels": front_end.channels,
            "window_frames": front_end.window_frames,
            "adc": asdict(detector.adc),
            "features": front_end.feature_names,
            "classes": detector.classes,
            "trips": bool(detector.grades),
            "reports_events": bool(detector.severities),
            "images": {
                image: Path(os.path.relpath(path, device_json.parent)).as_posix()
                for image, path in images.items()
            },
            "image_checksums": {image: zlib.crc32(programs[image]) for image in board.images},
            "library": asdict(footprint),
        }
    description["checksum"] = zlib.crc32(json.dumps(description).encode())
    for stale in set((project_dir / "images").glob("*.elf")) - set(images.values()):
        stale.unlink()  # another board's
    for image, path in images.items():
        write_file(path, programs[image], executable=True)
    write_file(device_json, json.dumps(description, indent=1) + "\n")
