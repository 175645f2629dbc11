"""Progress bars for long jobs."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from bci_online.host.terminal import console

Item = TypeVar("Item")


def progress_bar() -> Progress:
    """Return a bar, to be used as a context manager."""
    text = TextColumn("{task.description}", markup=False)
    return Progress(text, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), console=console)


def tracked(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Yield the items, under a bar."""
    with progress_bar() as bar:
        yield from bar.track(items, total, description=description)
