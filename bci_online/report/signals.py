"""Reading a session's recordings, for all that its results don't hold."""

import gc
from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from bci_online.eeg.inputs import Input, Opened, Samples
from bci_online.eeg.quality import CapMonitor
from bci_online.report.sessions import Session
from bci_online.report.survey import Survey
from bci_online.session.events import Cued, Event, Feedback, Trial

_MANY_TRIALS = 100  # beyond these, half as many sliding windows keep the report quick


@dataclass
class Signals:
    """What the recordings add to a report.

    Attributes
    ----------
    window_rate
        The sliding windows a second, from each cue on.
    windows
        By trial number: rows of a time since the cue and each class's evidence then.
    reproduced
        Whether replaying gave the decisions that the session's folder holds.
    """

    survey: Survey
    window_rate: float
    windows: dict[int, np.ndarray] = field(default_factory=dict)
    quality: CapMonitor | None = None
    seconds: float = 0.0
    reproduced: bool = False


def read_signals(session: Session) -> Signals:
    """Survey the whole cap, and then feed the engine again. Both at once take too much memory."""
    monitors: list[CapMonitor] = []

    def check(item: Input) -> None:
        if isinstance(item, Opened):
            if not (monitors and item.header.continues(monitors[0].header)):
                monitors[:] = [CapMonitor(item.header)]  # the summary's labels are the last ones
        elif isinstance(item, Samples) and monitors:
            monitors[0].take(item.values)

    window_rate = 2.0 if session.score.n_test > _MANY_TRIALS else 4.0
    signals = Signals(Survey(session, watch=check), window_rate)
    signals.quality = monitors[0] if monitors else None
    gc.collect()  # an engine's parts refer to each other, and hold its buffers
    _follow_trials(session, signals)
    gc.collect()
    return signals


def _follow_trials(session: Session, signals: Signals) -> None:
    window_rate = signals.window_rate
    # A session's own smoothing counts in its own windows, so it would mean another leak here.
    plan = session.plan(feedback={"rate": window_rate, "smoothing": None, "unsure": 0})
    engine, span = plan.engine(), signals.survey.end_s + 1 / window_rate
    rows: defaultdict[float, array[float]] = defaultdict(lambda: array("d"))
    cues: list[float] = []

    def follow(event: Event) -> None:
        """Have the engine slide only from each cue to its trial's end, and file the windows."""
        if isinstance(event, Cued):
            cues[:] = [event.time]  # the evidence starts afresh
        elif isinstance(event, Feedback):
            cues[:] = [cue for cue in cues if event.time - cue < span]
            for cue in cues:
                rows[cue].extend((event.time - cue, *event.evidence))
        engine.sliding = bool(cues)

    engine.outputs.append(follow)
    for item in plan.inputs():
        engine.feed(item)
    status, width = engine.status(), 1 + len(session.classes)
    followed = (one for one in status.trials if one.prediction and rows[one.cue_time])
    signals.windows = {one.trial: np.reshape(rows[one.cue_time], (-1, width)) for one in followed}
    signals.seconds = status.seconds
    replayed = status.trials[: len(session.trials)]
    signals.reproduced = _decisions(replayed) == _decisions(session.trials)


def _decisions(trials: Iterable[Trial]) -> list[tuple[int, str | None]]:
    return [(trial.trial, trial.prediction) for trial in trials if trial.prediction]
