"""One pass through a session's recordings, for all that its results don't hold."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from bci_online.eeg.chain import Cut
from bci_online.eeg.channels import is_site
from bci_online.eeg.inputs import Opened, Samples
from bci_online.report import physiology
from bci_online.report.quality import Quality, channel_type
from bci_online.report.sessions import Session
from bci_online.session.engine import Engine
from bci_online.session.events import Cued, Event, Feedback, Trial
from bci_online.session.intake import Intake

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
    quality: Quality | None = None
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
    wide = Intake(
        plan.settings.model_copy(update={"channels": ()}),
        engine.classes,
        physiology.FILTERS,
        (-physiology.BASELINE_S, signals.end_s),
        channels,
    )
    wide.matcher = engine.intake.matcher
    windows = _Windows(engine, signals)
    for item in plan.inputs(engine):
        windows.take(engine.feed(item))
        signals.binned += _binned(wide.take(item), channels)
        if isinstance(item, Opened):
            if not (signals.quality and signals.quality.continued_by(item.header)):
                signals.quality = Quality(item.header)  # the summary's labels are the last ones
        elif isinstance(item, Samples) and signals.quality:
            signals.quality.take(item.values)
    windows.take(engine.finish())
    signals.binned += _binned(wide.cuts(give_up="incomplete"), channels)
    signals.seconds = wide.seconds
    signals.reproduced = _decisions(engine.trials[: len(session.trials)]) == _decisions(
        session.trials
    )
    return signals


class _Windows:
    """Has the engine slide only from each cue to the trial's end, and files the windows."""

    def __init__(self, engine: Engine, signals: Signals) -> None:
        self._engine, self._signals = engine, signals
        self._span = signals.end_s + 1 / signals.window_rate
        self._recent: list[tuple[float, ...]] = []
        self._open: list[Trial] = []
        self._waiting = 0

    def take(self, events: Iterable[Event]) -> None:
        for event in events:
            match event:
                case Cued():
                    self._waiting += 1
                case Trial():
                    self._waiting -= 1
                    if event.prediction:
                        self._open.append(event)
                        self._file(event, self._recent)
                case Feedback(time, probabilities):
                    row = (time, *(probabilities or [math.nan] * len(self._engine.classes)))
                    self._recent = [one for one in self._recent if 0 < time - one[0] < self._span]
                    self._recent.append(row)
                    self._open = [t for t in self._open if 0 < time - t.cue_time < self._span]
                    for trial in self._open:
                        self._file(trial, self._recent)
            self._engine.sliding = bool(self._waiting or self._open)

    def _file(self, trial: Trial, rows: list[tuple[float, ...]]) -> None:
        if rows:
            table = np.array(rows)
            table[:, 0] -= trial.cue_time
            self._signals.windows[trial.trial] = table


def _followed_s(session: Session) -> float:
    """Follow trials past the scored epoch, but not into the next one's baseline."""
    end = session.features.window[1]
    spacings = [b.onset_s - a.onset_s for a, b in pairwise(session.trials) if a.run == b.run]
    room = float(np.median(spacings)) - physiology.BASELINE_S if spacings else math.inf
    followed = min(max(room, end), end + _AFTER_EPOCH_S)
    return math.ceil(followed / physiology.BIN_S) * physiology.BIN_S


def _binned(taken: Iterable[object], channels: list[str]) -> Iterator[physiology.Binned | None]:
    return (physiology.binned(cut, channels) for cut in taken if isinstance(cut, Cut))


def _decisions(trials: Iterable[Trial]) -> list[tuple[int, str | None]]:
    return [(trial.trial, trial.prediction) for trial in trials if trial.prediction]
