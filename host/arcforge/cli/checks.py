"""Commands that run a finished detector, and `doctor`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from arcforge.cli.common import (
    AsJson,
    Channel,
    Directory,
    Rate,
    Scales,
    Scheduler,
    Target,
    Workers,
    out,
    print_json,
    print_table,
)
from arcforge.cli.stages import open_project, print_hil
from arcforge.errors import CheckFailed
from arcforge.parallel import cluster

if TYPE_CHECKING:
    from arcforge.pipeline import Profile
    from arcforge.project import Project

commands = typer.Typer()

Trials = Annotated[int | None, typer.Option(min=1, max=10_000, help="Overrides verify.trials.")]
SoakHours = Annotated[float | None, typer.Option(min=0, max=1e5, help="Overrides verify.soak_hours.")]

_MOST_CHANGES_LISTED = 20


def _outcome(project: "Project", passed: bool) -> dict[str, bool | str | None]:
    from arcforge.project.own_model import own_model

    own = own_model(project)
    return {"passed": passed, "own_model": own.name if own else None}


@commands.command()
def hil(directory: Directory = Path(), target: Target = "qemu", as_json: AsJson = False) -> None:
    """Stream waveforms to the firmware, and compare every feature, score and trip with the host's."""
    from arcforge import pipeline

    project = open_project(directory)
    result = pipeline.hil(project, target)
    if as_json:
        print_json(result.model_dump() | _outcome(project, result.passed))
    else:
        print_hil(result)
        if result.tick_unit:
            out.print(f"        the worst window took {result.worst_window_ticks:,} {result.tick_unit}")
    raise typer.Exit(0 if result.passed else 1)


@commands.command()
def verify(
    directory: Directory = Path(),
    target: Target = "host",
    trials: Trials = None,
    soak_hours: SoakHours = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Run the standard's test matrix and a soak in simulation: a pre-compliance check."""
    from arcforge import pipeline

    project = open_project(directory)
    with cluster(scheduler):
        result = pipeline.verify(project, target, trials, soak_hours, workers)
    if as_json:
        plotted = {"failures": {"__all__": {"amperes", "arc_scores", "trip_scores", "evidence"}}}
        lean = {"rows": {"__all__": plotted}, "soak": plotted, "wide_soak": plotted}
        print_json(result.model_dump(mode="json", exclude=lean) | _outcome(project, result.passed))  # type: ignore[arg-type]
    else:
        group = None
        for row in result.rows:
            if row.group != group:
                group = row.group
                is_required = any(other.group == group for other in result.required_rows)
                title = group if is_required or row.wide else f"{group} (not required)"
                out.print(f"{title:66}{'limit':>15}{'worst':>17}{'margin':>8}")
            if row.passed:
                verdict = "passed" if row.required or not is_required else "not counted"
            else:
                verdict = f"{'FAILED' if row.required else 'missed'} {len(row.failures)}/{row.trials}"
            out.print("  {:14}{:50}{:>15}{:>17}{:>8}".format(verdict, row.name, *row.cells()))
        if wide := result.wide_summary():
            out.print(f"\nBeyond the standard, and not counted: {wide}")
        out.print(f"\n{'passed' if result.passed else 'FAILED'}  {result.summary()}")
        out.print(f"\nreport    {project.build / 'report.html'}\nJUnit     {project.build / 'verify.xml'}")
    raise typer.Exit(0 if result.passed else 1)


@commands.command()
def detect(
    directory: Directory,
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Recordings, folders of them, or manifests.")
    ],
    target: Target = "host",
    channel: Channel = None,
    scale: Scales = None,
    rate: Rate = None,
    explain: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write a picture and a table of each file's scores.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run the detector over recordings, each from a fresh state. A trip is a result, not a failure."""
    from arcforge import pipeline
    from arcforge.recordings.manifest import parse_scale

    scales = parse_scale("--scale", scale)
    detections = pipeline.detect(open_project(directory), files, target, channel, scales, rate, explain)
    if as_json:
        print_json([detection.as_json() for detection in detections])
    else:
        out.print("\n".join(detection.summary() for detection in detections))


@commands.command()
def tradeoff(
    directory: Directory = Path(),
    trials: Trials = None,
    soak_hours: SoakHours = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Show missed arcs against false trips, for a range of trip.sensitivity."""
    from arcforge import pipeline

    with cluster(scheduler):
        result = pipeline.tradeoff(open_project(directory), trials, soak_hours, workers)
    if as_json:
        return print_json(result.model_dump())
    print_table(result.table())
    out.print(f"\nThe rows of {result.standard} and the households are simulated.")
    out.print("To choose a point, set trip.sensitivity and run `arcforge run`, which keeps the network.")


@commands.command()
def compare(
    first: Annotated[Path, typer.Argument(metavar="DIR", help="A trained project, whose cases are run.")],
    second: Annotated[Path, typer.Argument(metavar="DIR", help="Another, for the same mains and standard.")],
    data: Annotated[
        list[Path] | None, typer.Option(metavar="MANIFEST", help="Recordings to run too; may be repeated.")
    ] = None,
    trials: Trials = None,
    soak_hours: SoakHours = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Run two detectors on the same trials and recordings, and say what changed beyond chance."""
    from arcforge import pipeline

    with cluster(scheduler):
        found = pipeline.compare(
            open_project(first), open_project(second), data or (), trials, soak_hours, workers
        )
    if as_json:
        return print_json({"differences": [each.model_dump() for each in found]})
    table = [["failures among", str(first), str(second), "p", ""]]
    for each in found:
        for project, cases in ((first, each.only_first_fails), (second, each.only_second_fails)):
            if cases:
                out.print(f"Only {project} fails these {each.cases}:")
                more = [f"and {len(cases) - _MOST_CHANGES_LISTED} more"] * (len(cases) > _MOST_CHANGES_LISTED)
                out.print("".join(f"  {case}\n" for case in cases[:_MOST_CHANGES_LISTED] + more))
        verdict = {"first": f"{first} is better", "second": f"{second} is better", None: "within chance"}
        cases_run = f"{each.count:,} {each.cases} ({each.basis})"
        table.append([cases_run, *map(str, each.failures), f"{each.p_value:.2g}", verdict[each.better]])
    print_table(table)


def _print_profile(costs: "Profile") -> None:
    def row(name: str, *counts: int) -> None:
        out.print(f"  {''.join(f'{count:>12,}' for count in counts)}  {name}")

    out.print(f"Instructions of the worst window on a {costs.core}, counted in QEMU (not cycles)")
    for name, count in costs.stage_instructions.items():
        row(name, count)
    for layer in costs.layer_instructions:
        row(f"  {layer.name}", layer.instructions)
    row("in all", costs.window_instructions)

    portable = costs.cortex_m0plus
    assert portable is not None
    sizes: dict[str, object] = {costs.core: costs, "Cortex-M0+": portable}
    out.print(f"Bytes of the library alone\n  {''.join(f'{core:>12}' for core in sizes)}")
    for title, name in (("flash", "flash"), ("RAM", "ram"), ("  of which worst-case stack", "stack")):
        row(title, *(getattr(each, f"{name}_bytes") for each in sizes.values()))
    out.print(
        f"Floating-point routines linked on the Cortex-M0+: {portable.floating_point_routines or 'none'}"
    )
    load = "" if costs.estimated_load is None else f", a CPU load of {costs.estimated_load:.0%}"
    out.print(
        f"Estimated at {costs.clock_hz / 1e6:g} MHz with {costs.flash_wait_states} wait states: "
        f"{costs.estimated_window_cycles:,} cycles or {1000 * costs.estimated_window_s:.3g} ms a window{load}"
    )
    if (timing := costs.timing) and timing.busy_s < timing.window_s:
        out.print(
            f"With the self-test running, a verdict comes within {1000 * timing.verdict_delay_s:.3g} ms, "
            f"and up to {timing.buffered_samples:,} samples wait in the DMA ring"
        )


@commands.command()
def profile(directory: Directory = Path(), as_json: AsJson = False) -> None:
    """Show the library's instructions by stage and by layer, its flash, RAM and stack, and the CPU load."""
    from arcforge import pipeline

    project = open_project(directory)
    costs = pipeline.profile(project)
    if as_json:
        print_json(asdict(costs))
    else:
        _print_profile(costs)
    if problems := costs.over_budget(project.settings):
        raise CheckFailed("; ".join(problems))


@commands.command()
def doctor(as_json: AsJson = False) -> None:
    """Say which tools are missing, and how to install them."""
    from arcforge.doctor import examine

    findings = examine()
    if as_json:
        print_json([asdict(finding) for finding in findings])
    for finding in [] if as_json else findings:
        if finding.problem:
            state = "MISSING" if finding.required else "optional"
            out.print(
                f"{state:9}{finding.name} {finding.problem} (for {finding.needed_for}): {finding.remedy}"
            )
        else:
            out.print(f"{'ok':9}{finding.name}")
    raise typer.Exit(1 if any(finding.required and finding.problem for finding in findings) else 0)
