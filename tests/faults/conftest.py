import shutil

import numpy as np
import pytest

from arcforge import pipeline
from arcforge.pipeline import firmware
from arcforge.project import Project


@pytest.fixture
def project(small_project, tmp_path):
    """A built project without its training circuits, and with `arc.npy`, which trips it."""
    root = shutil.copytree(small_project.root, tmp_path / "p", ignore=shutil.ignore_patterns("simulation"))
    model = pipeline.trained_model(small_project)
    np.save(root / "arc.npy", model.known_input * model.detector.adc.units_per_count)
    return Project.open(root)


@pytest.fixture
def builds(small_project, monkeypatch):
    """Copies the first build's results in place of each new one, which takes seconds, and lists them."""
    folders = []

    def copy(folder, library, board, device_json):
        folders.append(folder)
        shutil.copytree(small_project.build / "firmware/images", folder / "images", dirs_exist_ok=True)
        shutil.copy(small_project.device_json, device_json)

    monkeypatch.setattr(firmware, "build_project", copy)
    return folders
