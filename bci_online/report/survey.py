"""What a session's trials show over the whole cap, whatever was decoded.

Each trial is reduced as it comes, so that a long recording needs no more memory than a short one.
"""

import math
from collections import Counter
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from bci_online.eeg.chain import Cut
from bci_online.eeg.channels import MIN_CHANNELS, channel_type, is_site
from bci_online.eeg.features import Features
from bci_online.eeg.inputs import Input
from bci_online.files.trials import cutter
from bci_online.report import gaze, physiology
from bci_online.report.sessions import Session

_AFTER_EPOCH_S = 1.75
_EMG_HZ = (20.0, 200.0)
_OF_THE_RATE = 0.45  # the highest frequency that is filtered for


class Survey:
    """Reads a session's recordings, and cuts longer epochs than its model did.

    ``watch`` is given each input too.

    Attributes
    ----------
    end_s : float
        How long each trial is followed after its cue.
    rhythms : Rhythms
        Of the whole trials that are not artifacts.
    eyes, muscles : Suspects
        Of all whole trials.
    matrices : list of (str, ndarray)
        If asked for: each clean trial's cue, and its covariance on the decoded channels.
    cues : list of str
        Of every trial, whole or not.
    """

    def __init__(
        self, session: Session, matrices: bool = False, watch: Callable[[Input], None] | None = None
    ) -> None:
        plan = session.plan(decoding=False)
        self._session, self._wants_matrices = session, matrices
        labels, decoded = session.summary["labels"], session.summary["channels"]
        single = [name for name, count in Counter(labels).items() if name and count == 1]
        header = plan.recordings[0].eeg(plan.settings)
        declared = (
            [one.kind for one in header.channels] if len(header.channels) == len(labels) else []
        )
        kinds = {name: kind.strip().lower() for name, kind in zip(labels, declared, strict=False)}
        muscles = [name for name in single if "emg" in (channel_type(name), kinds.get(name))]
        self.channels = [
            name
            for name in single
            if name in decoded
            or (name not in muscles and (is_site(name) or channel_type(name) == "eog"))
        ]
        self.end_s, self.window = _followed_s(session), session.features.window
        self.rhythms = physiology.Rhythms(self.channels, self.window)
        self.eyes = gaze.Suspects(physiology.eye_channels(self.channels))
        self.muscles = gaze.Suspects(muscles)
        self.emg_band = (_EMG_HZ[0], min(_EMG_HZ[1], _OF_THE_RATE * header.rate))
        self.matrices: list[tuple[str, np.ndarray]] = []
        self.cues: list[str] = []

        settings, classes = plan.settings.model_copy(update={"channels": ()}), session.classes
        wide = physiology.features(self.end_s)
        cutters = [cutter(settings, classes, wide, self._take, self.channels)]
        if muscles and self.emg_band[0] < self.emg_band[1]:
            before = (self.emg_band, (-physiology.BASELINE_S, 0.0))
            features = Features(bands=(self.emg_band,), window=self.window, parts=(before,))
            enough = [*muscles, *self.channels[:MIN_CHANNELS]]
            cutters.append(cutter(settings, classes, features, self._take_muscles, enough))
        for item in plan.inputs():
            for engine in cutters:
                engine.feed(item)
            if watch:
                watch(item)

    def _take(self, cut: Cut) -> None:
        trials, number = self._session.trials, len(self.cues)
        self.cues.append(cut.label)
        if number >= len(trials) or not (binned := physiology.binned(cut, self.channels)):
            return
        rows = list(map(self.channels.index, self.eyes.channels))
        if features := gaze.eye_features(binned, rows, self.window):
            self.eyes.add(cut.label, features)
        if trials[number].status == "artifact":
            return
        self.rhythms.add(binned, physiology.log_spectra(cut, self.channels, self.window))
        if self._wants_matrices:
            matrix = physiology.matrix(cut, self._session.summary["channels"], self.window)
            self.matrices += [] if matrix is None else [(cut.label, matrix)]

    def _take_muscles(self, cut: Cut) -> None:
        # A muscle at rest looks like a flat electrode, so `cut.dead` is not asked.
        if cut.epoch and set(self.muscles.channels) <= set(cut.epoch.channels):
            scatter = cut.epoch.pick(self.muscles.channels).scatter
            during, before = np.log(np.diagonal(scatter, axis1=1, axis2=2) + 1e-20)
            self.muscles.add(cut.label, {"power": during - before})


def _followed_s(session: Session) -> float:
    """Follow trials past the scored epoch, but not into the next one's baseline."""
    end = session.features.window[1]
    spacings = [b.onset_s - a.onset_s for a, b in pairwise(session.trials) if a.run == b.run]
    room = float(np.median(spacings)) - physiology.BASELINE_S if spacings else math.inf
    followed = min(max(room, end), end + _AFTER_EPOCH_S)
    return math.ceil(followed / physiology.BIN_S) * physiology.BIN_S
