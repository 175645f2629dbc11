"""The cap check, repeated through a whole recording."""

import re
from collections import Counter, defaultdict

import numpy as np

from bci_online.eeg.channels import is_site
from bci_online.eeg.header import StreamHeader
from bci_online.eeg.quality import assess
from bci_online.host.cap_check import CHECKED_S, in_microvolts

EVERY_S = 15.0
SPECTRUM_HZ = np.arange(1.0, 71.0)


def channel_type(label: str) -> str:
    """Return ``eeg``, ``eog``, ``ecg``, ``emg`` or ``misc``, going by a standard label."""
    named = re.search("eog|ecg|emg", label.lower().replace("ekg", "ecg"))
    electrode = is_site(label) or re.fullmatch(r"[A-H]\d+( socket)?|M[12]|Nz", label)
    return "eeg" if electrode else named[0] if named else "misc"


class Quality:
    """Checks a few seconds of one stream's raw samples now and then. All is kept by column."""

    def __init__(self, header: StreamHeader) -> None:
        self.header = header
        self.n_samples = 0
        self.states: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._spectra: list[np.ndarray] = []
        self._factors: Counter[float] = Counter()
        self._collected: list[np.ndarray] = []

    @property
    def unit_factor(self) -> float:
        """What the header's unit had to be multiplied by to give the amplitude of EEG."""
        return self._factors.most_common(1)[0][0] if self._factors else 1.0

    def continued_by(self, header: StreamHeader) -> bool:
        """Whether a stream that opens has this one's rate and channels."""
        return (header.rate, header.channels) == (self.header.rate, self.header.channels)

    def take(self, values: np.ndarray) -> None:
        """Take the next samples, shape (n_times, n_channels)."""
        length, period = (round(seconds * self.header.rate) for seconds in (CHECKED_S, EVERY_S))
        while len(values):
            phase = self.n_samples % period
            step = (length if phase < length else period) - phase
            part, values = values[:step], values[step:]
            self.n_samples += len(part)
            if phase < length:
                self._collected.append(part)
                if len(part) == step:
                    self._check(np.concatenate(self._collected))
                    self._collected = []

    def faults(self, column: int) -> str:
        """Say what was wrong with a channel, and how often."""
        states = self.states[column]
        return ", ".join(
            f"{state} in {count} of {states.total()} checks"
            for state, count in states.most_common()
            if state != "good"
        )

    def mostly_bad(self, column: int) -> bool:
        """Whether a channel failed more than half of its checks."""
        return self.states[column]["good"] < self.states[column].total() / 2

    def spectra(self) -> np.ndarray | None:
        """Return the median power at `SPECTRUM_HZ`, shape (n_channels, n_frequencies)."""
        return np.median(self._spectra, axis=0) if self._spectra else None

    def _check(self, values: np.ndarray) -> None:
        microvolts, factor = in_microvolts(self.header, values)
        check = assess(microvolts, self.header.rate)
        self._factors[factor] += 1
        for column, state in enumerate(check.states):
            self.states[column][state] += 1
        spectra = [np.interp(SPECTRUM_HZ, check.frequencies, one, right=0) for one in check.power.T]
        self._spectra.append(np.array(spectra, np.float32))
