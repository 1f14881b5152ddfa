import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

from arcforge import InputError, ceemdan
from arcforge.cli.app import app

TIME_S = np.arange(10_000) / 10_000
CURRENT = np.sin(2 * np.pi * 50 * TIME_S) + 0.5 * np.sin(2 * np.pi * 1500 * TIME_S)


@pytest.fixture
def decompose(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("lamp.npy", CURRENT)

    def run(options):
        arguments = ["decompose", "lamp.npy", "--rate", "10000", *options.split()]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    return run


def test_vmd_saves_the_modes_and_a_plot(decompose):
    report = json.loads(decompose("--modes 2 --scale 2 --json"))
    assert_allclose([part["rms"] for part in report["components"]], [2**0.5, 0.5**0.5, 0], atol=0.02)
    with np.load(report["arrays"], allow_pickle=False) as saved:
        assert (saved["version"], saved["rate_hz"], saved["modes"].shape) == (1, 10_000, (2, 10_000))
        assert_allclose(saved["centres_hz"], [50, 1500], atol=1)
    assert imread(report["plot"]).std() > 0


def test_a_span_and_options_reach_the_method(decompose):
    text = decompose(
        "--method ceemdan-torres --trials 3 --max-imfs 2 --start 0.1 --end 0.2 --output out/a.npz"
    )
    assert "IMF 2" in text
    assert Path("out/a.png").exists()
    with np.load("out/a.npz") as saved:
        assert saved["start_s"] == 0.1
        assert_array_equal(saved["imfs"], ceemdan(saved["signal"], 3, form="torres", max_imfs=2).imfs)
        assert_allclose(saved["signal"], CURRENT[1000:2000], atol=1e-6)


def test_an_existing_file_is_not_overwritten(decompose):
    Path("lamp-vmd.png").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        decompose("")
    assert Path("lamp-vmd.png").read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method emd --modes 3", "--modes does not apply"),
        ("--start 2", "lasts 1 s"),
        ("--end nan", "lasts 1 s"),
        ("--end 0.0001", "fewer than 2 samples"),
    ],
)
def test_bad_options_are_refused(decompose, options, message):
    with pytest.raises(InputError, match=message):
        decompose(options)
