import io
import threading

import pytest
from rich.console import Console

from arcforge import progress
from arcforge.parallel import parallel_map


def test_work_runs_on_several_threads_at_once_and_comes_back_in_order():
    both_running = threading.Barrier(2, timeout=30)

    def work(item):
        both_running.wait()
        return -item

    assert list(parallel_map(work, range(6), "Negating", workers=2)) == [0, -1, -2, -3, -4, -5]


@pytest.mark.parametrize("terminal", [False, True])
@pytest.mark.parametrize(("quiet_s", "shown"), [(0, True), (1000, False)])
def test_only_long_work_shows_progress(monkeypatch, terminal, quiet_s, shown):
    screen = io.StringIO()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "console", Console(file=screen, force_terminal=terminal))
    monkeypatch.setattr(progress, "_QUIET_S", quiet_s)
    assert list(progress.track(range(3), "Counting", 3)) == [0, 1, 2]
    assert ("Counting" in screen.getvalue()) == shown
