"""Commands for a project's stages, from `init` to `report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from arcforge.cli.common import Directory, Scheduler, Workers, out, print_table
from arcforge.errors import InputError
from arcforge.files import require_new
from arcforge.parallel import cluster

if TYPE_CHECKING:
    from arcforge.evaluation.hil import HilResult
    from arcforge.pipeline import Summary
    from arcforge.project import Project
    from arcforge.training.scores import Evaluation

commands = typer.Typer()

Recipe = Annotated[str | None, typer.Option(metavar="NAME", help="What to build.", show_default="series-arc")]
Board = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="A board, a board file, or as in cortex-m33@110MHz.", show_default="olimex-h405"
    ),
]
Manifests = Annotated[
    list[Path] | None,
    typer.Option("--data", metavar="MANIFEST", help="Recordings to train on; may be repeated."),
]


def open_project(directory: Path) -> "Project":
    from arcforge.project import Project

    return Project.open(directory)


def _print_evaluation(evaluation: "Evaluation") -> None:
    for score in evaluation.scores:
        recalls = ", ".join(f"{name} {recall:.1%}" for name, recall in score.recalls.items())
        floats = "" if score.float_accuracy is None else f" (float {score.float_accuracy:.1%})"
        out.print(f"model   int8 accuracy {score.accuracy:.1%}{floats} on {score.description}")
        balanced = f"; balanced accuracy {score.balanced_accuracy:.1%}" if len(score.recalls) > 1 else ""
        out.print(f"        recall: {recalls}{balanced}")
        if folds := score.fold_accuracies:
            out.print(f"        folds: from {min(folds):.1%} to {max(folds):.1%}")
        if worst := list(score.worst.items())[:3]:
            out.print(
                f"        most often wrong: {', '.join(f'{name} ({share:.0%})' for name, share in worst)}"
            )
    for remark in evaluation.remarks:
        out.print(f"note    {remark}")
    if trips := evaluation.trips:
        out.print()
        print_table(trips.table())
        out.print("".join(f"\nWARNING {warning}" for warning in trips.warnings()))


def print_hil(result: "HilResult") -> None:
    if result.passed:
        windows = sum(stream.windows for stream in result.streams)
        out.print(
            f"passed  {result.target} equals the host in every feature, score and trip of {windows} windows"
        )
    for stream in result.streams:
        if stream.difference:
            out.print(
                f"FAILED  {result.target} differs from the host on {stream.title!r}: {stream.difference}"
            )


def _print_summary(summary: "Summary") -> None:
    profile, build = summary.profile, summary.report.parent
    _print_evaluation(summary.evaluation)
    print_hil(summary.hil)
    verdict = "FAILED" if summary.over_budget else "passed"
    out.print(
        f"{verdict}  budget: {profile.window_instructions:,} instructions a "
        f"window in QEMU, {profile.flash_bytes:,} bytes of flash, {profile.ram_bytes:,} of RAM"
    )
    for problem in summary.over_budget:
        out.print(f"        {problem}")
    for title in summary.false_trips:
        out.print(f"FAILED  the detector trips on its own example {title!r}")
    if summary.verification:
        out.print(
            f"{'passed' if summary.verification.passed else 'FAILED'}  {summary.verification.summary()}"
        )
        if summary.shortfall:
            out.print(f"        not enough for `flash`: {summary.shortfall}")
    elif summary.can_be_verified:
        out.print("        not verified against a standard yet: run `arcforge verify`")
    model = f"your own, {profile.own_model}" if profile.own_model else build / "model"
    out.print(f"\nreport    {summary.report}\nmodel     {model}\nfirmware  {build / 'firmware'}")
    raise typer.Exit(0 if summary.passed else 1)


@commands.command()
def run(
    directory: Directory = Path(),
    recipe: Recipe = None,
    board: Board = None,
    data: Manifests = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Do it all: init if needed, then simulate, train, generate, build, hil and report."""
    from arcforge import pipeline

    with cluster(scheduler):
        summary = pipeline.run(directory, recipe, data or (), workers, board)
    _print_summary(summary)


@commands.command()
def init(
    directory: Directory = Path(), recipe: Recipe = None, board: Board = None, data: Manifests = None
) -> None:
    """Start a project: write DIR/arcforge.toml."""
    from arcforge.project import SETTINGS_FILE, Project

    existed = (directory / SETTINGS_FILE).exists()
    Project.create(directory, recipe, data or (), board)
    done = "Wrote" if not existed else "Set the board in" if board else "Kept the settings in"
    out.print(f"{done} {directory / SETTINGS_FILE}")


@commands.command()
def simulate(directory: Directory = Path(), workers: Workers = None, scheduler: Scheduler = None) -> None:
    """Simulate the training set."""
    from arcforge import pipeline

    project = open_project(directory)
    with cluster(scheduler):
        files = pipeline.simulate(project, workers)
    out.print(
        f"The training set is in {files[0].parent}" if files else "This project trains on recordings alone."
    )


@commands.command()
def train(directory: Directory = Path(), workers: Workers = None, scheduler: Scheduler = None) -> None:
    """Train the network, and export it as ONNX and as int8 TFLite."""
    from arcforge import pipeline
    from arcforge.project.own_model import GO_BACK, own_model

    project = open_project(directory)
    with cluster(scheduler):
        _print_evaluation(pipeline.train(project, workers).evaluation)
    if own_model(project):
        out.print(f"Nothing was trained. {GO_BACK}")
    else:
        out.print(f"The model is in {project.build / 'model'}")


@commands.command()
def features(
    directory: Directory,
    file: Annotated[Path, typer.Argument(metavar="OUT.npz", help="Gets inputs, labels, groups and classes.")],
    examples: Annotated[int, typer.Option(min=1, metavar="N", help="The most to write.")] = 100_000,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Write the device's features as examples on which to train a network of your own.

    This trains the project if need be. `generate --model` then puts your network into the detector.
    """
    from arcforge import pipeline

    project = open_project(directory)
    require_new(file)
    with cluster(scheduler):
        result = pipeline.features(project, examples, workers)
    result.save(file)
    count, length, channels = result.inputs.shape
    out.print(
        f"Wrote {count:,} examples of {length} x {channels}, in {len(result.classes)} classes, to {file}"
    )


@commands.command()
def generate(
    directory: Directory = Path(),
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="From now on, use this int8 .tflite or .keras model.")
    ] = None,
    network_only: Annotated[
        bool,
        typer.Option(
            "--network-only", help="Make a library of that model alone, as an untrained project does."
        ),
    ] = False,
    calibration: Annotated[
        Path | None,
        typer.Option(metavar="FILE.npy", help="Typical inputs on which to quantise a Keras model."),
    ] = None,
    trained_model: Annotated[
        bool, typer.Option("--trained-model", help="Go back from your model to the project's trained one.")
    ] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Write the C library and its PlatformIO project, or the library of a network of your own."""
    from arcforge import pipeline
    from arcforge.pipeline.stages import is_network_only
    from arcforge.training.trained import load_model

    if model and trained_model:
        raise InputError("choose either --model or --trained-model")
    if not model and (network_only or calibration):
        raise InputError("--network-only and --calibration go with --model")
    with cluster(scheduler):
        own = pipeline.use_model(directory, model, network_only, calibration, workers) if model else None
        project = open_project(directory)
        if trained_model:
            pipeline.use_trained_model(project)
        library = pipeline.generate(project, workers)
    if is_network_only(project):
        out.print(f"The library of the network alone is in {library}; `arcforge profile` gives its costs")
        if own and not network_only:
            out.print("No detector is trained here. To put the model in one, see `arcforge features --help`")
        return
    if own:
        _print_evaluation(load_model(own.folder(project))[0].evaluation)
    out.print(f"The project is in {project.build / 'firmware'}, and the library alone in {library}")


@commands.command()
def build(directory: Directory = Path(), workers: Workers = None) -> None:
    """Build the firmware with PlatformIO, without downloads, and check the budgets."""
    from arcforge import pipeline
    from arcforge.pipeline.stages import is_network_only

    project = open_project(directory)
    costs = pipeline.build(project, workers)
    out.print(
        f"The library takes {costs.flash_bytes:,} bytes of flash, {costs.ram_bytes:,} of RAM and "
        f"{costs.window_instructions:,} instructions a window in QEMU"
    )
    if not is_network_only(project):
        out.print(f"The images are in {project.build / 'firmware' / 'images'}")


@commands.command()
def report(directory: Directory = Path(), workers: Workers = None) -> None:
    """Write the HTML report."""
    from arcforge import pipeline

    _print_summary(pipeline.report(open_project(directory), workers))
