"""A project with more channels than the current, from its settings to QEMU."""

import numpy as np
import pytest
from typer.testing import CliRunner

from arcforge import pipeline
from arcforge.cli.app import app
from arcforge.errors import InputError
from arcforge.project import Project
from arcforge.recipes import series_arc
from arcforge.recipes.series_arc import learning, staged
from arcforge_codegen.errors import CodegenError

RATE_HZ, ARC_S, IDLE_V = 12_500, 0.3, 0.4
THREE = 'voltage.enabled = true\nauxiliary_1 = { enabled = true, name = "hf" }\n'


def project_in(folder, text):
    (folder / "arcforge.toml").write_text(text)
    return Project.open(folder)


def record(path, seed, arcs):
    """A heater whose current and voltage are the same with and without the arc. Only its envelope tells."""
    rng, time_s = np.random.default_rng(seed), np.arange(RATE_HZ) / RATE_HZ
    wave = np.sqrt(2) * np.sin(2 * np.pi * (rng.uniform(49.8, 50.2) * time_s + rng.random()))
    noise = rng.standard_normal((3, RATE_HZ))
    burning = arcs & (time_s >= ARC_S) & (np.abs(wave) > 0.4)
    hf = (
        IDLE_V
        + rng.uniform(0, 0.1)
        + 0.01 * noise[2]
        + burning * rng.uniform(0.8, 1.2) * (1 + 0.1 * noise[2])
    )
    columns = [time_s, hf, rng.uniform(4, 12) * wave + 0.03 * noise[0], 230 * wave + 0.3 * noise[1]]
    np.savetxt(path, np.column_stack(columns), "%.6f", ",", header="t (s),hf (V),I (A),U (V)", comments="")
    return path


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("channels"), ["file,label,group,start,end"]
    for n in range(6):
        name = record(folder / f"{n}.csv", n, arcs=n % 3 > 0).name
        rows += [f"{name},normal,{n},,{ARC_S}", f"{name},{'arc' if n % 3 else 'normal'},{n},{ARC_S},"]
    (folder / "manifest.csv").write_text("\n".join(rows))
    small = f'sensor.rate_hz = {RATE_HZ}\nsimulation.circuits = 200\nboard.name = "cortex-m4@168MHz"\n'
    data = 'data.manifests = ["manifest.csv"]\ntraining.epochs = 2\nverify.wide_rows = false\n'
    made = project_in(folder, THREE + small + data)
    with pytest.MonkeyPatch.context() as patch:
        # Less of what only scores the model, and fewer circuits to hold it in place.
        patch.setattr(learning, "_folds", lambda *_: [])
        patch.setattr(learning, "simulated_costs", lambda *_: [])
        patch.setattr(learning, "_CIRCUITS_TO_ADD", 20)
        patch.setattr(learning, "_FEWEST_REPLAYED", 60)
        patch.setattr(staged, "_CALIBRATION_CAPTURES", 16)
        patch.setattr(series_arc, "_FEWEST_VALIDATING", 60)
        pipeline.build(made, workers=1)
    return made


def test_an_arc_that_only_the_auxiliary_channel_shows_is_found_and_qemu_equals_the_host(project, tmp_path):
    files = [record(tmp_path / f"{n}-{arcs}.csv", 100 + n, arcs) for arcs in (True, False) for n in range(3)]

    on_host, in_qemu = (pipeline.detect(project, files, target) for target in ("host", "qemu"))

    learnt = pipeline.trained_model(project).evaluation.trips.arcs
    assert [arc.breaks["before"].fault for arc in learnt] == ["no trip"] * 4
    assert [each.tripped for each in on_host] == [True] * 3 + [False] * 3
    assert all(ARC_S < each.trip_time_s < ARC_S + 0.18 for each in on_host[:3])
    assert [each.as_json() for each in in_qemu] == [each.as_json() for each in on_host]


def test_a_quiet_auxiliary_channel_hides_no_arc_in_the_current(project, tmp_path):
    """This example is simulated, so its envelope stays at a healthy level."""
    model = pipeline.trained_model(project)
    counts = model.examples["arc from 0.1 s on a 10 A heater"]
    values = counts * model.detector.adc.units_per_count
    np.save(tmp_path / "arc.npy", values)

    assert IDLE_V < values[:, 2].mean() < IDLE_V + 0.1 and values[:, 2].std() == pytest.approx(0.01, rel=0.2)
    assert pipeline.detect(project, [tmp_path / "arc.npy"], rate=RATE_HZ)[0].tripped


def test_verify_says_that_its_rows_leave_the_auxiliary_channel_out(project):
    assert "do not exercise hf" in pipeline.verify(project, trials=1, soak_hours=0, workers=1).summary()


def test_a_file_without_the_channel_is_refused(project, tmp_path):
    np.save(tmp_path / "current.npy", np.sin(np.arange(RATE_HZ) * 100 * np.pi / RATE_HZ))

    with pytest.raises(InputError, match=r"current\.npy: the project reads current\+voltage\+hf"):
        pipeline.detect(project, [tmp_path / "current.npy"], rate=RATE_HZ)


def test_export_gives_each_pin_its_own_volts(project, tmp_path):
    _, hf, amperes, volts = np.loadtxt(record(tmp_path / "a.csv", 0, True), delimiter=",", skiprows=1).T
    export = ["export", project.root, tmp_path / "a.csv", "--scale", "1+1+1", "--out", tmp_path / "out"]

    CliRunner().invoke(app, list(map(str, export)), catch_exceptions=False)

    pins = np.loadtxt(tmp_path / "out/001-a.csv.csv", delimiter=",", skiprows=1)[:, 1:]
    expected = np.column_stack([1.65 + 1.65 * amperes / 100, 1.65 + 1.65 * volts / 500, hf])
    np.testing.assert_allclose(pins, expected, atol=0.001)
    again, original = pipeline.detect(project, [tmp_path / "out/001-a.csv.wav", tmp_path / "a.csv"])
    np.testing.assert_array_equal(again.scores, original.scores)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            'training.network = "history"\nvoltage.enabled = true',
            "voltage.enabled: only the recipe series-arc",
        ),
        ('recipe = "series-arc-ceemdan"\nvoltage.enabled = true', "voltage: only the recipe series-arc"),
        ("auxiliary_2.enabled = true", "auxiliary_2.name must name its column"),
        (THREE + 'auxiliary_2 = { enabled = true, name = "HF" }', "and no other channel"),
        ('auxiliary_1.name = "a+b"', r"with no \+"),
        ("voltage = { enabled = true, full_scale_v = 300 }", "below the 358 V peak"),
    ],
)
def test_channels_that_cannot_work_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        project_in(tmp_path, text)


def test_an_auxiliary_channel_needs_recordings_and_a_pin(tmp_path):
    with pytest.raises(InputError, match="'hf' is learnt from recordings alone"):
        pipeline.train(project_in(tmp_path, THREE))
    with pytest.raises(CodegenError, match="sense_pins: the detector needs 3, not 2"):
        pipeline.build(project_in(tmp_path, THREE + 'board.sense_pins = ["PA1", "PA4"]'))


def test_the_budgets_follow_the_channels(tmp_path):
    text = THREE + "[budget]\nram_bytes = 10_000\n"

    assert project_in(tmp_path, text).settings.limits["ram_bytes"] == 12_000
    assert project_in(tmp_path, text + "extra_channel_share = 0").settings.limits["ram_bytes"] == 10_000
