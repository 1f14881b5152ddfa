"""Commands for a board on the bench: `flash`, `emulate`, `ports`, `capture`, `monitor` and `export`."""

from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from arcforge.cli.common import Channel, Directory, Rate, Scales, out
from arcforge.cli.stages import open_project
from arcforge.errors import CheckFailed, InputError

if TYPE_CHECKING:
    from arcforge.project import Project

commands = typer.Typer()

BoardPort = Annotated[
    str, typer.Option(help="A serial port, a pyserial URL, or auto for the one plugged in.")
]


class Image(StrEnum):
    PRODUCTION = "production"
    HIL = "hil"


def _rebuilt(directory: Path) -> "Project":
    """The project, with images that follow its latest model and `[board]`."""
    from arcforge.pipeline import firmware, stages
    from arcforge.project.own_model import own_model

    project = open_project(directory)
    if own_model(project) or (project.build / "model").exists():
        firmware.compile_firmware(project, firmware.write_firmware(project, stages.trained_model(project)))
    return project


@commands.command()
def flash(
    directory: Directory = Path(),
    image: Annotated[Image, typer.Option(help="The HIL image protects nothing.")] = Image.PRODUCTION,
    probe: Annotated[str, typer.Option(help="As OpenOCD names it: stlink, jlink, cmsis-dap.")] = "stlink",
    allow_unverified: Annotated[
        bool,
        typer.Option(
            "--allow-unverified",
            help="For bring-up: flash an image that has not passed its checks.",
        ),
    ] = False,
) -> None:
    """Upload the firmware to the board, and start it. A production image must have passed its checks."""
    from arcforge.bench import flashing, readiness
    from arcforge.pipeline import firmware, stages

    project = open_project(directory)
    with project.locked():
        model = stages.trained_model(project)
        # A pin that was changed since the last build must not be flashed as it used to be.
        firmware.compile_firmware(project, firmware.write_firmware(project, model))
        objections = readiness.objections(project, model) if image == Image.PRODUCTION else []
        listed = "".join(f"\n  - {objection}" for objection in objections)
        if objections and not allow_unverified:
            raise CheckFailed(
                f"nothing was flashed, because the production image is not fit for service:{listed}\n"
                "To bring up a board that guards no circuit, add --allow-unverified."
            )
        path = flashing.flash(project.device_json, image.value, probe)
    out.print(f"Flashed {path}, and read it back")
    if objections:
        out.print(f"This image is for bring-up, and must not guard a circuit:{listed}")
    if image == Image.HIL:
        out.print("This image does not protect. Run `arcforge flash` before the board guards a circuit.")


@commands.command()
def emulate(
    directory: Directory = Path(),
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 0,
    usart: Annotated[
        bool, typer.Option("--usart", help="Through QEMU's USART1, which is far slower.")
    ] = False,
) -> None:
    """Serve the HIL firmware from QEMU on 127.0.0.1, until interrupted."""
    from arcforge_hil import Build, serve_qemu

    with (
        serve_qemu(Build.read(_rebuilt(directory).device_json), port, usart) as qemu,
        suppress(KeyboardInterrupt),
    ):
        out.print(f"Serving on {qemu.url}; give that as --target. Ctrl-C stops it.")
        qemu.wait()


@commands.command()
def ports() -> None:
    """List the ST-LINKs and USB-to-UART bridges that are plugged in."""
    from arcforge_hil import find_ports

    lines = [f"{port.name}  {port.description}" for port in find_ports()]
    out.print("\n".join(lines) or "No ST-LINK or USB-to-UART bridge is plugged in.")


@commands.command()
def capture(
    directory: Directory = Path(),
    target: BoardPort = "auto",
    seconds: Annotated[float, typer.Option(help="How long to record.")] = 2.0,
    trip: Annotated[bool, typer.Option("--trip", help="Download what led up to the trip instead.")] = False,
    event: Annotated[
        bool, typer.Option("--event", help="Download a feeder monitor's last record instead, as COMTRADE.")
    ] = False,
    label: Annotated[
        str | None, typer.Option(help="What the recording holds, such as normal or arc.")
    ] = None,
    group: Annotated[str | None, typer.Option(help="The load or bench run; splits keep it whole.")] = None,
    file: Annotated[
        Path | None,
        typer.Option("--out", help="A new CSV file, or for --event a .cfg.", show_default="in DIR/captures"),
    ] = None,
    manifest: Annotated[
        Path | None, typer.Option(help="Gains a row.", show_default="DIR/captures/manifest.csv")
    ] = None,
) -> None:
    """Record a production board's own ADC into a file and a manifest row."""
    from arcforge.bench import capturing
    from arcforge_hil import connect

    folder = directory / "captures"
    row = None
    if label is not None and group is not None:
        row = capturing.Row(manifest or folder / "manifest.csv", label, group)
    elif not (trip or event) or label or group or manifest:
        raise InputError("the manifest's row needs --label and --group")
    if trip and event:
        raise InputError("give --trip or --event, not both")
    stem, suffix = ("event", ".cfg") if event else ("trip" if trip else "capture", ".csv")
    file = file or capturing.next_free_name(folder, stem, suffix)
    project = open_project(directory)
    with connect(project.device_json, target) as device:
        if event:
            from arcforge.bench.events import capture_event
            from arcforge.pipeline import trained_model

            what = f"the event at {capture_event(device, trained_model(project).detector, file, row)},"
        else:
            what = f"{capturing.capture(device, file, None if trip else seconds, row):g} s"
            what += f", up to a trip ({device.status().cause})," if trip else ""
    out.print(f"Wrote {what} to {file}" + (f", and its row to {row.manifest}" if row else ""))


@commands.command()
def monitor(
    directory: Directory = Path(),
    target: BoardPort = "auto",
    seconds: Annotated[float, typer.Option(min=0, help="When to stop.", show_default="Ctrl-C")] = float(
        "inf"
    ),
    log: Annotated[Path | None, typer.Option(metavar="NEW.csv", help="Write every verdict here.")] = None,
) -> None:
    """Show a production board's verdicts, events, trips and resets as they happen."""
    from time import monotonic

    from arcforge.bench import monitoring
    from arcforge_hil import connect

    project = open_project(directory)
    with connect(project.device_json, target) as device:
        detector = None
        if device.build.reports_events:
            from arcforge.pipeline import trained_model

            detector = trained_model(project).detector
        end = monotonic() + seconds
        with suppress(KeyboardInterrupt):
            monitoring.monitor(device, lambda: monotonic() < end, out.print, log, detector)
        device.handshake()
        status = device.status()
        delay_ms = 1000 * status.worst_delay_frames / device.build.rate_hz
        out.print(
            f"Since reset: {status.self_tests_passed} self-tests passed, the slowest verdict came "
            f"{delay_ms:.2f} ms after its window, and the stack reached {device.stack_used_bytes()} bytes."
        )


@commands.command()
def export(
    directory: Directory,
    folder: Annotated[Path, typer.Option("--out", metavar="FOLDER", help="A new or empty folder.")],
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE...]", help="Recordings, instead of simulated tests.")
    ] = None,
    rows: Annotated[str, typer.Option(metavar="TEXT", help="Only the tests whose title has this.")] = "",
    channel: Channel = None,
    scale: Scales = None,
    rate: Rate = None,
) -> None:
    """Write the standard's test waveforms as WAV and CSV for a signal generator."""
    from arcforge.bench import exporting, waveforms
    from arcforge.recordings.manifest import parse_scale

    project = _rebuilt(directory)
    if files:
        chosen = waveforms.recorded_waveforms(project, files, channel, parse_scale("--scale", scale), rate)
    else:
        chosen = waveforms.standard_waveforms(project, rows)
    zero_counts = project.settings.board.description().zero_counts(waveforms.built_adc(project).channels)
    count = exporting.export_waveforms(project.device_json, chosen, folder, zero_counts)
    out.print(f"Wrote {count} waveforms; {folder / exporting.INDEX} says when each should trip")
