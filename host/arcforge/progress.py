"""Progress on standard error, so that standard output holds results alone."""

from collections.abc import Iterable, Iterator
from time import monotonic
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress

T = TypeVar("T")

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)

_QUIET_S = 1.0
_LOG_INTERVAL_S = 10.0


def track(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """Yield `items`. Once they have taken a second, show a bar, or in a log a line now and then."""
    bar = Progress(console=console, transient=True, redirect_stdout=False)
    task = bar.add_task(description.replace("[", r"\["), total=total)
    show_at = monotonic() + _QUIET_S
    try:
        for done, item in enumerate(items, 1):
            yield item
            bar.advance(task)
            if done == total or monotonic() < show_at:
                continue
            if console.is_terminal:
                bar.start()
            else:
                console.print(f"  {description}: {done}/{total}")
                show_at = monotonic() + _LOG_INTERVAL_S
    finally:
        if bar.live.is_started:
            bar.stop()
