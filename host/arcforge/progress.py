"""Progress on standard error, so that standard output holds results alone."""

from collections.abc import Iterable, Iterator
from threading import Lock
from time import monotonic
from typing import TypeVar

from rich.console import Console

T = TypeVar("T")

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)

_QUIET_S = 1.0
_LOG_INTERVAL_S = 10.0
# One bar at a time. Nobody waits for this lock, so a fork while it is held cannot hang the child.
_showing_bar = Lock()


def track(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """Yield `items`. Once they have taken a second, show a bar, or in a log a line now and then."""
    show_at = monotonic() + _QUIET_S
    # Built only when due: most calls end sooner than a bar could be set up.
    bar = None
    try:
        for done, item in enumerate(items, 1):
            yield item
            if bar is not None:
                bar.advance(bar.task_ids[0])
            elif done == total or monotonic() < show_at:
                continue
            elif not console.is_terminal:
                console.print(f"  {description}: {done}/{total}")
                show_at = monotonic() + _LOG_INTERVAL_S
            elif _showing_bar.acquire(blocking=False):
                from rich.progress import Progress

                bar = Progress(console=console, transient=True, redirect_stdout=False)
                bar.add_task(description.replace("[", r"\["), total=total, completed=done)
                bar.start()
    finally:
        if bar is not None:
            bar.stop()
            _showing_bar.release()
