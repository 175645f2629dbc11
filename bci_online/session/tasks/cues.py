"""The Graz protocol: a balanced block of cues, each followed by feedback."""

from collections.abc import Iterator

from bci_online.eeg.markers import FEEDBACK, TRIAL_END
from bci_online.session.tasks.task import POLL_S, Step, Task


class Cues(Task):
    """Feedback waits for the decision, so that gaze stays out of the score."""

    def block(self) -> Iterator[Step]:
        timing, status = self.timing, self.status()
        for label in self.trials(status.classes):
            yield from self.until_ready()
            yield from self.cue(label, timing.cross)
            while self.status().waiting and self.receiving():
                yield Step("imagine", POLL_S, label=label)
            if status.settings.records_only:
                yield Step("imagine", timing.feedback, label=label)
            else:
                yield Step("feedback", timing.feedback, (FEEDBACK,), label)
            yield Step("rest", self.random.uniform(*timing.rest), (TRIAL_END,))
