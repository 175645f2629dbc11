"""Feedback without cues."""

from collections.abc import Iterator

from bci_online.eeg.markers import FEEDBACK
from bci_online.session.tasks.task import POLL_S, Step, Task


class SelfPaced(Task):
    """Goes on until the operator ends it."""

    def block(self) -> Iterator[Step]:
        yield Step("feedback", 0, (FEEDBACK,))
        while True:
            yield from self.until_ready()
            yield Step("feedback", POLL_S)
