import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of other people's recordings, which is not part of the project."""
    folder = Path(os.environ.get("ARCFORGE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no recordings at {folder}; set ARCFORGE_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def small_project(tmp_path_factory, worker_id):
    """A series-arc project trained on few circuits, and built. Workers share it, so change only a copy."""
    from arcforge import pipeline
    from arcforge.project import Project

    base = tmp_path_factory.getbasetemp()
    root = (base if worker_id == "master" else base.parent) / "small prøject"
    with FileLock(f"{root}.lock"):
        if not root.exists():
            root.mkdir()
            (root / "arcforge.toml").write_text("[simulation]\ncircuits = 2000\n[training]\nepochs = 30\n")
            pipeline.run(root)
    return Project.open(root)


@pytest.fixture
def project_copy(small_project, tmp_path):
    from arcforge.project import Project

    return Project.open(shutil.copytree(small_project.root, tmp_path / "copy"))
