"""Showing how far a long job has got."""

import os
from collections.abc import Iterable, Iterator
from typing import TypeVar

from bci_online.runtime.terminal import say

AS_LINES = "BCI_ONLINE_PROGRESS_LINES"  # the window sets this for the commands that it runs
Item = TypeVar("Item")


def track(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Yield the items, with a bar in the terminal, or with lines such as ``Reading: 3 of 9``."""
    if AS_LINES not in os.environ:
        from rich import progress

        yield from progress.track(items, description, total)
        return
    say(f"{description}: 0 of {total}")
    for done, item in enumerate(items, 1):
        yield item
        say(f"{description}: {done} of {total}")
