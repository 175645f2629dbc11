"""Commands at the participant's own pace, or at prompts that the decoder is not told of."""

from collections.abc import Iterator

from bci_online.calibration.rest import INTENDED_S
from bci_online.eeg.markers import FEEDBACK, REST, TRIAL_END, cue_codes
from bci_online.session.tasks.task import POLL_S, Step, Task

_IMAGERY_S = INTENDED_S[1] - 1  # its evidence needs a moment to fade


class SelfPaced(Task):
    """Without prompts it goes on until the operator ends it."""

    def block(self) -> Iterator[Step]:
        status = self.status()
        yield Step("feedback", 0, (FEEDBACK,))
        if not status.settings.prompts:
            while True:
                yield from self._rest(1)
        for label in self.trials([name for name in status.classes if name != REST]):
            yield from self._rest(self.random.uniform(*status.settings.control.prompt_rest))
            yield Step("cue", self.timing.cue, (cue_codes(status.classes)[label],), label)
            yield Step("feedback", max(0, _IMAGERY_S - self.timing.cue), label=label)
            yield Step("feedback", 0, (TRIAL_END,))
        yield from self._rest(max(status.settings.control.prompt_rest))

    def _rest(self, seconds: float) -> Iterator[Step]:
        for _ in range(max(1, round(seconds / (5 * POLL_S)))):
            yield from self.until_ready()
            yield Step("feedback", 5 * POLL_S)
