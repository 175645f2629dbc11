"""One pass through a session's recordings, for all that its results don't hold."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from bci_online.eeg.channels import channel_type, is_site
from bci_online.eeg.inputs import Opened, Samples
from bci_online.eeg.quality import CapMonitor
from bci_online.files.trials import cutter
from bci_online.report import physiology
from bci_online.report.sessions import Session
from bci_online.session.events import Cued, Event, Feedback, Trial

_MANY_TRIALS = 100  # beyond these, half as many sliding windows keep the report quick
_AFTER_EPOCH_S = 1.75


@dataclass
class Signals:
    """What the recordings add to a report.

    Attributes
    ----------
    end_s
        How long each trial is followed after its cue.
    window_rate
        The sliding windows a second, from each cue on.
    binned
        An entry per cue, None where its samples are not whole.
    windows
        By trial number: rows of a time since the cue and the probabilities then.
    reproduced
        Whether replaying gave the decisions that the session's folder holds.
    """

    channels: list[str]
    end_s: float
    window_rate: float
    binned: list[physiology.Binned | None] = field(default_factory=list)
    windows: dict[int, np.ndarray] = field(default_factory=dict)
    quality: CapMonitor | None = None
    seconds: float = 0.0
    reproduced: bool = False


def read_signals(session: Session) -> Signals:
    """Feed the engine again and, beside it, a chain that cuts longer epochs of the whole cap."""
    window_rate = 2.0 if session.score.n_test > _MANY_TRIALS else 4.0
    plan = session.plan(feedback={"rate": window_rate})
    engine, summary = plan.engine(), session.summary
    channels = [
        name
        for name, count in Counter(summary["labels"]).items()
        if count == 1
        and (is_site(name) or channel_type(name) == "eog" or name in summary["channels"])
    ]
    signals = Signals(channels, _followed_s(session), window_rate)
    wide = cutter(
        plan.settings.model_copy(update={"channels": ()}),
        session.classes,
        physiology.features(signals.end_s),
        lambda cut: signals.binned.append(physiology.binned(cut, channels)),
        channels,
    )
    span, rows = signals.end_s + 1 / window_rate, defaultdict(list)
    cues: list[float] = []

    def follow(event: Event) -> None:
        """Have the engine slide only from each cue to its trial's end, and file the windows."""
        if isinstance(event, Cued):
            cues.append(event.time)
        elif isinstance(event, Feedback):
            cues[:] = [cue for cue in cues if event.time - cue < span]
            for cue in cues if event.probabilities else ():
                rows[cue].append((event.time - cue, *event.probabilities))
        engine.sliding = bool(cues)

    engine.outputs.append(follow)
    for item in plan.inputs():
        engine.feed(item)
        wide.feed(item)
        if isinstance(item, Opened):
            if not (signals.quality and item.header.continues(signals.quality.header)):
                signals.quality = CapMonitor(item.header)  # the summary's labels are the last ones
        elif isinstance(item, Samples) and signals.quality:
            signals.quality.take(item.values)
    status = engine.status()
    followed = (one for one in status.trials if one.prediction and rows[one.cue_time])
    signals.windows = {one.trial: np.array(rows[one.cue_time]) for one in followed}
    signals.seconds = status.seconds
    replayed = status.trials[: len(session.trials)]
    signals.reproduced = _decisions(replayed) == _decisions(session.trials)
    return signals


def _followed_s(session: Session) -> float:
    """Follow trials past the scored epoch, but not into the next one's baseline."""
    end = session.features.window[1]
    spacings = [b.onset_s - a.onset_s for a, b in pairwise(session.trials) if a.run == b.run]
    room = float(np.median(spacings)) - physiology.BASELINE_S if spacings else math.inf
    followed = min(max(room, end), end + _AFTER_EPOCH_S)
    return math.ceil(followed / physiology.BIN_S) * physiology.BIN_S


def _decisions(trials: Iterable[Trial]) -> list[tuple[int, str | None]]:
    return [(trial.trial, trial.prediction) for trial in trials if trial.prediction]
