"""Steering a cursor to the cued target."""

from collections.abc import Iterator

from bci_online.eeg import markers
from bci_online.session.tasks.task import POLL_S, Step, Task

_OUTCOME_S = 1.25


class Targets(Task):
    """The engine moves the cursor and tells the outcome. This shows each in its turn."""

    def block(self) -> Iterator[Step]:
        for label in self.trials(self.status().classes):
            yield from self.until_ready()
            number = len(self.status().trials) + 1
            *opening, _ = self.cue(label, self.timing.cross)
            yield from opening
            yield Step("feedback", 0, (markers.FEEDBACK,), label)
            while self.status().steering and self.receiving():
                yield Step("feedback", POLL_S, label=label)
            outcomes = [trial.outcome for trial in self.status().trials[number - 1 :]]
            shown = outcomes[0] if outcomes else None
            yield Step(
                "outcome" if shown else "rest", _OUTCOME_S, (markers.TRIAL_END,), label, shown
            )
            yield Step("rest", self.random.uniform(*self.timing.rest))
