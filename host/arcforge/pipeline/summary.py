"""The whole run, and the report that sums it up."""

import os
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from arcforge.evaluation.verification import Verification
from arcforge.files import write_file
from arcforge.pipeline import counting, firmware, stages
from arcforge.pipeline.provenance import provenance_of, standard_file, tool_versions
from arcforge.progress import console
from arcforge.project import Project
from arcforge.reports.summary import Summary
from arcforge.store import Stamp, fingerprint
from arcforge.tables import commented_toml
from arcforge.training.trained import TrainedModel
from arcforge_codegen.library import Library


def verification_stamp(project: Project, library: Library) -> tuple[Stamp, str]:
    """Where the result of `verify` is kept, and the fingerprint of all that it rests on."""
    settings, standard = project.settings, standard_file(project)
    recordings = stages.recordings_fingerprint(stages.entries_of(project, settings.verify_manifests))
    inputs = (library.model_hash, settings.for_training(), recordings, firmware.library_edits(project))
    return Stamp(project.build / "verification.json"), fingerprint(
        *inputs, files=[standard] if standard else []
    )


def last_verification(project: Project, library: Library) -> Verification | None:
    """The result of `verify`, if it has run on this very detector."""
    if not (project.build / "verification.json").exists():
        return None
    stamp, inputs = verification_stamp(project, library)
    stored = stamp.result(inputs)
    return stored and Verification.model_validate(stored)


def tradeoff_stamp(project: Project) -> Stamp:
    """Of its table, which rests on what a verification does."""
    return Stamp(project.build / "tradeoff.json")


def summarise(project: Project, model: TrainedModel) -> tuple[Summary, Library]:
    """Build `model`, and gather the result of every check on it."""
    library, emulated, profile = counting.counted(project, model)
    tripped = {stream.title for stream in emulated.streams if stream.tripped}
    verification = last_verification(project, library)
    summary = Summary(
        model.evaluation,
        emulated,
        profile,
        over_budget=profile.over_budget(project.settings),
        false_trips=[title for title in model.healthy_examples if title in tripped],
        can_be_verified=project.settings.standard_name is not None,
        verification=verification,
        report=project.build / stages.REPORT_FILE,
        shortfall=project.recipe.shortfall(verification) if verification else None,
    )
    if (stamp := tradeoff_stamp(project)).path.exists():
        summary = replace(summary, tradeoff=stamp.result(verification_stamp(project, library)[1]))
    return summary, library


def write_report(project: Project, model: TrainedModel) -> Summary:
    summary, library = summarise(project, model)
    path, provenance = summary.report, provenance_of(project, library.model_hash)
    stamp, settings = Stamp(project.build / "reported.json"), commented_toml(project.settings)
    inputs = fingerprint(
        repr(replace(summary, report=Path())), settings, repr(provenance), version("arcforge")
    )
    if stamp.result(inputs) != fingerprint(files=[path]):
        from arcforge.reports.page import render_report

        console.print("Writing the report")
        host = firmware.host_detector(project, library)
        page = render_report(project.settings, model, host, summary, provenance, tool_versions(project))
        write_file(path, page)
        stamp.write(inputs, fingerprint(files=[path]))
    return summary


def report(project: Project, workers: int | None = None) -> Summary:
    """Write build/report.html."""
    counting.require_tools(project)
    with project.locked():
        return write_report(project, stages.train(project, workers))


def run(
    directory: str | os.PathLike[str],
    recipe: str | None = None,
    manifests: Sequence[str | os.PathLike[str]] = (),
    workers: int | None = None,
    board: str | None = None,
) -> Summary:
    """Start a project if there is none, and take it from simulation to the report."""
    return report(Project.create(directory, recipe, manifests, board), workers)
