import pytest

from arcforge import pipeline
from arcforge.errors import CheckFailed, InputError
from arcforge.pipeline import sizing
from arcforge.project import Project
from arcforge.recipes.series_arc import staged
from arcforge.training.weights import REFERENCE

FLASH_BYTES = {"large": 56_000, "medium": 48_000, "small": 20_000}


def project_in(folder, text=""):
    (folder / "arcforge.toml").write_text(f"seed = 99\nsimulation.circuits = 200\n{text}")
    return Project.open(folder)


@pytest.fixture
def tried(monkeypatch):
    """The sizes that were tried, against made-up costs."""
    names = []

    def problems(size, workers):
        names.append(size.name)
        needed = FLASH_BYTES[size.name]
        return [f"flash_bytes is {needed}"] * (needed > size.sketch.budget.flash_bytes)

    monkeypatch.setattr(sizing, "_problems", problems)
    monkeypatch.setattr(staged, "_CALIBRATION_CAPTURES", 16)
    return names


def test_a_cortex_m0plus_gets_the_small_detector_and_hears_its_price(tmp_path):
    project = project_in(tmp_path, 'board.name = "nucleo-g071rb"\ntraining.use_vmd = false')
    summary, model = pipeline.run(project.root), pipeline.trained_model(project)
    costs = summary.profile
    assert summary.passed and costs.core == "Cortex-M0+"
    assert costs.window_instructions <= 300_000 and costs.flash_bytes <= 24_576 and costs.ram_bytes <= 8192
    remarks = " ".join(model.evaluation.remarks)
    assert "The small detector is the best that fits. For the medium one," in remarks
    assert "and the large ones" in remarks


def test_only_a_budget_that_changes_the_size_trains_again(tmp_path, tried):
    def train(flash_bytes):
        return pipeline.train(project_in(tmp_path, f"budget.flash_bytes = {flash_bytes}"))

    with pytest.raises(CheckFailed, match="Even for the small one, flash_bytes is 20000"):
        train(1000)
    assert tried == ["large", "medium", "small"] and not (tmp_path / "build/model").exists()
    assert train(30_000).detector.front_end.points == 64
    index = tmp_path / "build/model/model.json"
    written = index.stat().st_mtime_ns
    for flash_bytes in 25_000, 1000:
        train(flash_bytes)
    assert index.stat().st_mtime_ns == written
    medium = train(50_000).detector.front_end
    assert (medium.points, medium.modes) == (128, 0)


def test_an_upgrade_that_moves_the_costs_keeps_the_model(tmp_path, tried, monkeypatch):
    project = project_in(tmp_path, "budget.flash_bytes = 30000")
    small = pipeline.train(project)
    (project.build / "size.json").unlink()
    monkeypatch.setitem(FLASH_BYTES, "large", 25_000)
    assert pipeline.train(project).detector == small.detector


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("", ["large"]),
        ('board.name = "nucleo-g431rb"\nbudget.ram_bytes = 20000', ["large"]),
        ("sensor.rate_hz = 100000", ["large", "medium", "small"]),
        ('board.name = "cortex-m4@64MHz"\ntraining.use_vmd = false', ["medium", "small"]),
        ('board.name = "nucleo-g071rb"\ntraining.size = "large"', []),
        ('board.name = "nucleo-g071rb"\ntraining.weights = "none"', []),
    ],
)
def test_which_sizes_a_project_must_choose_from(text, names, tmp_path):
    assert [size.name for size in project_in(tmp_path, text).recipe.sizes()] == names


def test_the_verdicts_delay_follows_the_board_unless_the_user_set_it(tmp_path):
    def delay_ms(board):
        return Project.create(tmp_path, board=board).settings.trip.processing_ms

    assert [delay_ms(board) for board in ("nucleo-g071rb", "nucleo-g431rb", "cortex-m3@72MHz")] == [
        10,
        5.5,
        10,
    ]
    path = tmp_path / "arcforge.toml"
    path.write_text(path.read_text().replace("processing_ms = 10", "processing_ms = 12"))
    assert delay_ms("nucleo-g431rb") == 12


def test_weights_of_another_size_are_refused(tmp_path):
    text = f'training = {{ size = "small", weights = "{REFERENCE.as_posix()}" }}'
    with pytest.raises(InputError, match='need the size "large"'):
        pipeline.train(project_in(tmp_path, text))
