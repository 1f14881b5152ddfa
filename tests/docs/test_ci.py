"""The CI page, followed in a fresh clone."""

import re
import shutil
from contextlib import chdir

import pytest

from arcforge import InputError, pipeline
from arcforge.pipeline import stages
from arcforge.pipeline.provenance import provenance_of
from arcforge.pipeline.verifying import trained_files
from arcforge.training.trained import save_model
from docs.pages import REPOSITORY, blocks
from docs.test_examples import run_command, write_scope_file
from network.helpers import run_tool
from pipeline.test_commands import with_settings

IGNORED, JOB = blocks(REPOSITORY / "docs/ci.md")


@pytest.fixture(autouse=True)
def environment(small_project, monkeypatch):
    monkeypatch.setenv(*re.search(r'env:\s+(\w+): "(\w+)"', JOB.text).groups())


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_a_fresh_clone_builds_and_verifies_the_committed_model(project_copy, tmp_path, monkeypatch):
    monkeypatch.setattr("arcforge.reports.page._MOST_FAILURE_PLOTS", 0)
    with_settings(
        project_copy, "[verify]\ntrials = 1\nsoak_hours = 0.003\nwide_rows = false\nwide_soak_hours = 0\n"
    )
    origin, clone = tmp_path / "origin", tmp_path / "clone"
    root = shutil.move(project_copy.root, origin / "detector")
    (root / ".gitignore").write_text(IGNORED.text)
    (origin / ".gitignore").write_text("build/\n")
    edited = root / "build/firmware/lib/arcforge/src/arcforge.c"
    edited.write_text(edited.read_text() + "/* mine */\n")
    git = (
        "git",
        "-C",
        origin,
        "-c",
        "user.name=a",
        "-c",
        "user.email=a@example.com",
        "-c",
        "commit.gpgsign=false",
    )
    forced = ("add", "-f", edited, root / "build/firmware/.generated.json")
    for command in (("init",), ("add", "."), forced, ("commit", "-m", "a"), ("clone", ".", clone)):
        run_tool(*git, *command)
    build = clone / "detector/build"
    assert {path.name for path in build.iterdir()} == {"model", "firmware"}

    with chdir(clone):
        for command in JOB.commands[:2]:
            run_command(command)
    assert (build / "verify.xml").exists() and (build / "firmware/images/production.elf").exists()
    assert "arcforge.c" in (build / "report.html").read_text("utf-8")
    assert not (build / "simulation").exists()
    assert not run_tool("git", "-C", clone, "status", "--porcelain", "detector/build/model")


def test_it_fails_where_it_would_train(project_copy):
    settings = project_copy.root / "arcforge.toml"
    settings.write_text("seed = 5\n" + settings.read_text())
    with pytest.raises(InputError, match=r"seed changed since training.*ARCFORGE_NO_TRAINING is set"):
        pipeline.run(project_copy.root)
    (project_copy.build / "model/model.tflite").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(InputError, match=r"model\.tflite has changed since training"):
        pipeline.build(project_copy)
    shutil.rmtree(project_copy.build)
    with pytest.raises(InputError, match="holds no trained model"):
        pipeline.verify(project_copy)


def test_training_recordings_may_be_absent_but_not_different(project_copy):
    capture, manifest = project_copy.root / "kettle.csv", project_copy.root / "manifest.csv"
    write_scope_file(capture, seed=0)
    manifest.write_text("file,label,group,channel,scale\nkettle.csv,normal,a,CH2,10\n")
    model = pipeline.trained_model(project_copy)
    project = with_settings(project_copy, '[data]\nmanifests = ["manifest.csv"]\n')
    recordings = stages.recordings_fingerprint(stages.entries_of(project, ("manifest.csv",)))
    save_model(model, stages.origin_of(project) | {"recordings": recordings}, project.build / "model")
    assert pipeline.train(project).tflite == model.tflite

    write_scope_file(capture, seed=1)
    with pytest.raises(InputError, match="or their recordings changed since training"):
        pipeline.train(project)
    capture.unlink()
    assert pipeline.train(project).tflite == model.tflite
    assert not trained_files(project) and "model" in provenance_of(project, "").files
