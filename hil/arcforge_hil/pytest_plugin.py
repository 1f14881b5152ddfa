"""The `device` fixture: one test body for the host build, QEMU and a board.

    pytest --arcforge-project DIR --arcforge-target qemu --arcforge-target /dev/ttyACM0

pytest loads this in every project where arcforge is installed, so it does nothing until a test asks.
"""

from collections.abc import Iterator
from pathlib import Path

import pytest

from arcforge_hil import Device, DeviceError, connect


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("arcforge")
    group.addoption("--arcforge-project", metavar="DIR", help="The built project that `device` runs.")
    group.addoption(
        "--arcforge-target",
        action="append",
        metavar="TARGET",
        help="host (the default), qemu, auto, a serial port or a pyserial URL. Repeat it for several.",
    )
    parser.addini("arcforge_project", "The default of --arcforge-project, from the root folder.", default=".")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "arcforge_target" in metafunc.fixturenames:
        metafunc.parametrize("arcforge_target", metafunc.config.getoption("arcforge_target") or ["host"])


@pytest.fixture
def device(arcforge_target: str, pytestconfig: pytest.Config) -> Iterator[Device]:
    """A connection of this test's own to each target, with a fresh detector."""
    chosen = pytestconfig.getoption("arcforge_project")
    root = pytestconfig.invocation_params.dir if chosen else pytestconfig.rootpath
    project = Path(root, chosen or pytestconfig.getini("arcforge_project"))
    try:
        with connect(project / "build" / "device.json", arcforge_target) as connected:
            yield connected
            return
    except DeviceError as error:
        message = str(error)
    pytest.fail(message, pytrace=False)
