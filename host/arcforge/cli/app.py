"""The `arcforge` command: its subcommands, and how failures become exit codes."""

import signal
import sys

import typer

from arcforge.cli import bench, checks, decompose, recordings, reproduce, stages
from arcforge.errors import CheckFailed, InputError

app = typer.Typer(
    help="From current waveforms to a verified arc-fault detector on an STM32.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (stages, checks, recordings, bench, decompose, reproduce):
    app.add_typer(module.commands)


def _exit_code(error: Exception) -> int | None:
    from arcforge_codegen.errors import BuildFailed, CodegenError
    from arcforge_hil.errors import DeviceError

    if isinstance(error, CheckFailed | BuildFailed):
        return 1
    if isinstance(error, InputError | CodegenError | DeviceError | OSError):
        return 2
    return None


def main() -> None:
    # Unwind on termination as on Ctrl-C, so that scratch files and QEMU are cleaned up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="arcforge")
    except Exception as error:
        code = _exit_code(error)
        if code is None:
            raise
        named_file = isinstance(error, OSError) and error.filename
        message = f"{error.filename}: {error.strerror}" if named_file else error  # type: ignore[attr-defined]
        print(f"error: {message}", file=sys.stderr)
        sys.exit(code)
