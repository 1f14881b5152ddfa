"""The report's verdict, its record of what was used, and users' names in everything that is generated."""

import hashlib
import json
import math
import runpy
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from arcforge import pipeline, standards
from arcforge.evaluation.verification import Failure, RowResult, Soak, Verification
from arcforge.pipeline import firmware
from arcforge.pipeline.provenance import provenance_of
from arcforge.project import Project
from arcforge.project.own_model import OwnModel
from arcforge.reports import page as report_page
from arcforge.reports import plots
from arcforge.reports.explanation import case_picture
from arcforge.settings import Settings
from arcforge.training.trip_scores import ArcBreaks, Break, GroupTrips, SimulatedCost, TripScores
from arcforge_codegen.compilers import WARNINGS, cross_tool, host_compiler
from arcforge_codegen.description import Adc, Channel
from arcforge_codegen.host import Verdicts
from arcforge_codegen.library import generate_library
from report.awkward import AWKWARD, CHANNEL, FILE, LABELS, awkward_classifier  # noqa: F401

pytestmark = pytest.mark.xdist_group("report")

FAILURE = Failure(title="trial 0: too late", start_s=0, end_s=1, amperes=[0, 1], arc_s=0.1, trip_s=0.5)
QUIET_SOAK = Soak(households=360, hours=1, false_trips=0, upper_per_hour=3, failures=[])


class Page(HTMLParser):
    """What a reader sees. `first_screen` is all that comes before the first section."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.raw, self.tone = set(), "", None
        self.feed(html.partition("<body>")[2])
        self.text = " ".join(self.raw.split())
        self.first_screen = self.text.partition("§")[0]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.raw += "§" if tag == "h2" else " "
        if (kind := dict(attributes).get("class", "")).startswith("verdict"):
            self.tone = kind.removeprefix("verdict ")

    def handle_endtag(self, tag):
        self.raw += " " * (tag == "b")

    def handle_data(self, data):
        self.raw += data


def read(project):
    return Page((project.build / "report.html").read_text("utf-8"))


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def row(name, worst_s, **changes):
    fields = {
        "group": "parallel arc",
        "measure": "break time",
        "amps": 5,
        "limit": 0.5,
        "trials": 2,
    } | changes
    failures = [FAILURE] * ((worst_s > 0.5) + changes.get("early_trips", 0))
    return RowResult(name=name, measured=[0.1, worst_s], failures=failures, **fields)


def verification(*rows, soak=QUIET_SOAK, standard="IEC 62606"):
    return Verification(standard=standard, origin=standard, target="host", rows=rows, soak=soak)


@pytest.fixture(scope="module")
def render(small_project, tmp_path_factory):
    """The small project's page, had parts of its summary been otherwise."""
    project = Project.open(shutil.copytree(small_project.root, tmp_path_factory.mktemp("report") / "copy"))
    summary, model = pipeline.report(project), pipeline.trained_model(project)
    library = generate_library(model.detector, model.tflite)
    host, provenance = firmware.host_detector(project, library), provenance_of(project, library.model_hash)

    def rendered(own_model=None, **changes):
        # These pictures are slow to draw, and do not depend on the summary.
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(plots, "modes", lambda *_: "")
            patch.setattr(plots, "waveform", lambda *_: "")
            made_from = replace(provenance, own_model=own_model), {"arcforge": "0"}
            return Page(
                report_page.render_report(
                    project.settings, model, host, replace(summary, **changes), *made_from
                )
            )

    rendered.summary = summary
    return rendered


def test_the_first_screen_has_the_verdict_the_least_margin_and_the_cost(render):
    page = render(verification=verification(row("a", 0.2), row("b", 0.4), row("spare", 0.9, required=False)))
    cost = render.summary.profile
    assert page.tone == "good"
    for words in (
        "Passes IEC 62606 in simulation 2 of 2 required rows",
        "20% parallel arc, b: 400 ms, with 500 ms allowed",
        "0 in 1.00 hours",
        f"{cost.window_instructions:,} instructions",
        f"{cost.flash_bytes:,} B of flash, {cost.ram_bytes:,} B of RAM",
    ):
        assert words in page.first_screen


@pytest.mark.parametrize(
    ("changes", "tone", "words"),
    [
        ({}, "open", "not verified"),
        ({"verification": verification(row("a", 0.2), row("b", 0.6))}, "bad", "-20% parallel arc, b"),
        ({"verification": verification(row("a", math.inf))}, "bad", "None: no trip"),
        (
            {"verification": verification(row("a", 0.2), row("b", 0.1, early_trips=1))},
            "bad",
            "None: trip before arc",
        ),
        (
            {"verification": verification(row("a", 0.2), row("b", 0.6, basis="measured"))},
            "bad",
            "Fails on your recordings Passes IEC 62606 in simulation 1 of 1 required",
        ),
        ({"false_trips": ["healthy dimmer"]}, "bad", "trips on its own healthy examples healthy dimmer"),
        ({"verification": verification(row("a", 0.2), soak=None)}, "good", "No soak was run"),
        (
            {"verification": verification(row("a", 0.2, limit=None, measure="trips"))},
            "good",
            "1 of 1 required",
        ),
        (
            {
                "verification": verification(
                    row("a", 0.2), soak=QUIET_SOAK.model_copy(update={"false_trips": 1})
                )
            },
            "bad",
            "the soak fails",
        ),
        (
            {"verification": verification(row("a", 0.2)), "over_budget": ["flash"]},
            "bad",
            "Fails: over budget",
        ),
    ],
)
def test_the_first_screen_does_not_flatter(render, changes, tone, words):
    page = render(**changes)
    assert page.tone == tone and words in page.first_screen


def test_recordings_and_failures_are_explained_ahead_of_the_settings(render):
    stages = ["before", "held out", "trained on"]
    breaks = [
        Break(seconds=None, fault="no trip"),
        Break(seconds=0.6, fault="too late"),
        Break(seconds=0.1, fault=None),
    ]
    trips = TripScores(
        stages=stages,
        arcs=[
            ArcBreaks(
                name="<i>a.csv", group="g", amps=5, limit_s=0.5, breaks=dict(zip(stages, breaks, strict=True))
            )
        ],
        groups=[
            GroupTrips(group="drill", healthy_s=1800, false_trips=dict(zip(stages, (4, 1, 0), strict=True)))
        ],
        costs=[SimulatedCost(cases="trials", count=490, before=5, after=12)],
        worst=[FAILURE.model_copy(update={"title": "<b>worst.csv", "evidence": [1.0] * 12})],
    )
    evaluation = render.summary.evaluation.model_copy(update={"trips": trips})
    page = render(evaluation=evaluation, verification=verification(row("a", 0.6)))
    assert "from 5 to 12 of 490" in page.first_screen and "0 of 1 arcs in time" in page.first_screen
    parts = [
        "<i>a.csv g 5.0 A 500 ms no trip 600 ms (late) 100 ms",
        "drill 0.50 hours 4 (8 an hour) 1 (2 an hour) 0",
        "<b>worst.csv",
        FAILURE.title,
        "[simulation]",
    ]
    assert sorted(parts, key=page.text.index) == parts


def test_firmware_that_differs_from_the_host_spoils_a_pass(render):
    hil = render.summary.hil.model_copy(deep=True)
    hil.streams[0].difference = "scores[0, 0] is 1"
    page = render(verification=verification(row("a", 0.2)), hil=hil)
    assert page.tone == "bad" and "Fails: the firmware differs" in page.first_screen


def test_a_report_needs_only_what_every_recipe_has(small_project, render):
    """Two channels and a trip rule, with no VMD, no mains and no standard."""
    model = pipeline.trained_model(small_project)
    front_end = SimpleNamespace(rate_hz=1000, channels=2, window_frames=10, feature_names=("a", "b"))
    adc = Adc(12, (Channel.current(100), Channel.voltage(400)))
    detector = replace(model.detector, front_end=front_end, adc=adc)
    model = replace(model, detector=detector, examples={"both": np.ones((30, 2), np.int16)})
    host = SimpleNamespace(run=lambda _: Verdicts(None, None, np.arange(3), np.arange(3) > 1))
    provenance = provenance_of(replace(small_project, settings=Settings()), "")
    summary = replace(render.summary, can_be_verified=False)
    page = Page(report_page.render_report(Settings(), model, host, summary, provenance, {"arcforge": "0"}))
    assert "─ voltage" in page.text and "both: trip decided at 0.03 s" in page.text
    assert (
        "not verified" not in page.text
        and "Floating-point VMD" not in page.text
        and not provenance.standard_text
    )


def test_the_report_names_the_tools_and_has_the_digest_of_each_file(small_project):
    text, build = read(small_project).text, small_project.build
    for path in (build / "model/model.tflite", *(build / "firmware/images").iterdir()):
        assert f"{path.relative_to(small_project.root)} {sha256(path)}" in text
    assert f"iec-62606.toml {sha256(Path(standards.__file__).with_name('iec-62606.toml'))}" in text
    assert json.loads(small_project.device_json.read_bytes())["model_hash"] in text
    assert subprocess.check_output([cross_tool(), "-dumpversion"], text=True).strip() in text
    for words in (f"torch {version('torch')}", "QEMU emulator version", "seed 0", "mechanism_ms = 20"):
        assert words in text


def test_the_record_follows_the_users_own_files(project_copy):
    root, edited = project_copy.root, project_copy.build / "firmware/lib/arcforge/src/arcforge.c"
    edited.write_text(edited.read_text() + "/* mine */\n")
    for name, text in {
        "mine.toml": "# limits",
        "a.cfg": "a",
        "a.dat": "b",
        "rows.csv": "file,label,group\na.cfg,arc,g",
    }.items():
        (root / name).write_text(text)
    (root / "arcforge.toml").write_text("trip.standard = 'mine.toml'\nverify.manifests = ['rows.csv']")
    provenance = provenance_of(Project.open(root), "")
    found = {digest.name: digest.sha256 for digests in provenance.files.values() for digest in digests}
    for name in ("mine.toml", "rows.csv", "a.cfg", "a.dat", edited.relative_to(root).as_posix()):
        assert found[name] == sha256(root / name)
    assert (provenance.standard_text, provenance.edited) == ("# limits", ["lib/arcforge/src/arcforge.c"])


def test_the_readmes_picture_can_be_made_again(small_project, tmp_path):
    script = runpy.run_path(Path(__file__).parents[2] / "scripts/readme_picture.py")
    caption = script["copy_picture"](small_project.build / "report.html", tmp_path / "picture.png")
    assert "arc from 0.1 s on a 10 A heater" in caption and Image.open(tmp_path / "picture.png").width > 800


def test_names_of_standards_rows_and_models_stay_text(render):
    result = verification(row(AWKWARD, 0.9), standard=AWKWARD)
    page = render(OwnModel(name=AWKWARD, sha256="0" * 64, network_only=False), verification=result)
    assert "script" not in page.tags
    for words in (f"Fails {AWKWARD} in", f"your model {AWKWARD} (", f"parallel arc, {AWKWARD}:"):
        assert words in page.first_screen


def test_a_plots_title_is_not_read_as_mathematics():
    assert case_picture(FAILURE.model_copy(update={"title": "$x^$ \\"})).startswith("data:image/png")


@pytest.mark.parametrize(("name", "shown"), [(f"{AWKWARD}]]>", f"{AWKWARD}]]>"), ("bell\a", "bell\\x07")])
def test_names_stay_text_in_junit(name, shown):
    suite = ElementTree.fromstring(verification(row(name, 0.9), standard=name).junit_xml())
    assert suite.get("name") == suite[0].get("name") == shown


def test_a_classifiers_labels_channels_and_files_stay_text(awkward_classifier):  # noqa: F811
    page, manifest = read(awkward_classifier), Path(awkward_classifier.settings.data.manifests[0])
    assert not {"script", "i"} & page.tags
    assert "right on measured data" in page.first_screen and "not verified" not in page.text
    assert f"0 {FILE} (trained on as {AWKWARD}): classed as" in page.text and f"─ {CHANNEL}" in page.text
    assert f"7 {FILE} {sha256(manifest.with_name(f'7 {FILE}'))}" in page.text


def test_labels_stay_text_in_the_c(awkward_classifier, tmp_path):  # noqa: F811
    (tmp_path / "names.c").write_text(
        '#include <stdio.h>\n#include "arcforge.h"\n'
        "static const char *const names[] = ARCFORGE_CLASS_NAMES;\n"
        "int main(void) { for (int n = 0; n < ARCFORGE_CLASSES; n++) { puts(names[n]); } }\n"
    )
    include = awkward_classifier.build / "firmware/lib/arcforge/include"
    subprocess.run([host_compiler(), *WARNINGS, "-I", include, "names.c"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out"]).decode().splitlines() == sorted(LABELS)
