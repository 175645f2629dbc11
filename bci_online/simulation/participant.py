"""A simulated person's EEG: background, rhythms that imagery suppresses, blinks and noise."""

import numpy as np
from scipy.signal import butter, sosfilt

from bci_online.eeg.channels import DEFAULT_CHANNELS, LINES, site_of

# Sites lie on a grid: x in steps of C1, C3, C5 to the right, y in rows from Cz to the nose.
_USUAL = (
    "Fp1 Fp2 F3 Fz F4 T7 T8 P3 Pz P4 Oz F7 F8 P7 P8 O1 O2 Fpz AF7 AF3 AFz AF4 AF8 F5 F1 F2 F6 "
    "FT7 FT8 TP7 TP8 P5 P1 P2 P6 PO7 PO3 POz PO4 PO8 T9 T10"
)
_SMALL_CAP = ("C3", "C4", "Cz", "FC3", "FC4", "CP3", "CP4", "CPz")
# The right hand's area, the left hand's, the feet's, and the tongue's on both sides.
_MOTOR_AREAS = np.array([(-2, -0.3), (2, -0.3), (0, 0), (-3.3, 0.3), (3.3, 0.3)])
_RHYTHM_LEFT = {  # the share of each area's rhythm that remains during imagery
    "left": (1.0, 0.4, 1, 1, 1),
    "right": (0.4, 1.0, 1, 1, 1),
    "feet": (1.1, 1.1, 0.35, 1, 1),
    "tongue": (1.2, 1.2, 1.1, 0.4, 0.4),
}
_IMAGERY_S = (0.2, 5.0)
_RESPONSE_HZ = 1.5
_BLINK_EVERY_S, _BLINK_S = 12.0, 0.3


def cap_labels(n_channels: int) -> list[str]:
    """Return the sites of a cap of this size, the sensorimotor ones first."""
    dense = [
        f"{row}{number}{half}" for half in ("", "h") for row in LINES[:-2] for number in range(1, 9)
    ]
    sites = list(dict.fromkeys((*_SMALL_CAP, *DEFAULT_CHANNELS, *_USUAL.split(), *dense)))
    return [*sites, *(f"E{number}" for number in range(len(sites), n_channels))][:n_channels]


def _position(label: str) -> tuple[float, float]:
    site = site_of(label)
    return (site.steps, 4 - site.line / 2) if site else (0.0, -5.0)


class _Noise:
    """Independent sources of filtered noise, of unit power."""

    def __init__(self, n_sources: int, band: tuple[float, float], order: int, rate: float) -> None:
        self._sections = butter(order, band, "bandpass", fs=rate, output="sos")
        self._state = np.zeros((order, n_sources, 2))
        self._gain = np.sqrt(rate / 2 / (band[1] - band[0]))

    def __call__(self, random: np.random.Generator, n_times: int) -> np.ndarray:
        white = random.standard_normal((self._state.shape[1], n_times))
        filtered, self._state = sosfilt(self._sections, white, zi=self._state)
        return filtered * self._gain


class SimulatedParticipant:
    """Makes microvolts. After a cue, mu and beta fade over the area of the imagined limb.

    ``skill`` scales that, from 0 for not at all to 1.
    """

    def __init__(self, labels: list[str], rate: float, seed: int = 0) -> None:
        self.rate = rate
        self.count = 0
        self.skill = 1.0
        self._random = random = np.random.default_rng(seed)
        self._sites = np.array([_position(label) for label in labels])
        areas = _MOTOR_AREAS + random.normal(0, 0.1, _MOTOR_AREAS.shape)
        background = random.uniform(-4.5, 4.5, (48, 2))
        self._patterns = {
            "background": 6 * self._spread(background, 1.5),
            "motor": self._spread(areas, 1.2) * (6, 6, 4, 3, 3),
            "alpha": 9 * self._spread(np.array([(-1, -3.5), (1, -3.5)]), 2),
            "blink": 130 * self._spread(np.array([(0, 5)]), 1.8),
        }
        peak = random.uniform(10, 12)
        self._background = _Noise(len(background), (0.5, 6), 1, rate)
        self._mu = _Noise(len(areas), (peak - 1.5, peak + 1.5), 2, rate)
        self._beta = _Noise(len(areas), (17, 25), 2, rate)
        self._alpha = _Noise(2, (9, 11), 2, rate)
        self._response = butter(1, _RESPONSE_HZ, fs=rate, output="sos")
        self._fading = np.zeros((1, len(areas), 2))
        self._cue: tuple[str, int] = ("", 0)
        self._blink_at = random.exponential(_BLINK_EVERY_S)

    def imagine(self, label: str) -> None:
        """Start imagining a movement now. An empty label ends it."""
        self._cue = (label, self.count)

    def read(self, n_times: int) -> np.ndarray:
        """Return the next samples, shape (n_times, n_channels)."""
        random, patterns = self._random, self._patterns
        times = (self.count + np.arange(n_times)) / self.rate
        self.count += n_times

        label, cued_at = self._cue
        since = times - cued_at / self.rate
        imagining = (since >= _IMAGERY_S[0]) & (since < _IMAGERY_S[1])
        change = np.subtract(_RHYTHM_LEFT.get(label, (1,) * 5), 1)[:, None] * imagining
        change, self._fading = sosfilt(self._response, self.skill * change, zi=self._fading)
        rhythms = (1 + change) * (self._mu(random, n_times) + 0.6 * self._beta(random, n_times))

        phase = np.clip((times - self._blink_at) / _BLINK_S, 0, 1)
        if phase[-1] == 1:
            self._blink_at = times[-1] + random.exponential(_BLINK_EVERY_S)
        eeg = (
            patterns["background"] @ self._background(random, n_times)
            + patterns["motor"] @ rhythms
            + patterns["alpha"] @ self._alpha(random, n_times)
            + patterns["blink"] * np.sin(np.pi * phase) ** 2
            + 1.5 * np.sin(2 * np.pi * 50 * times)
        )
        return eeg.T + random.normal(0, 1.5 * np.sqrt(self.rate / 250), eeg.T.shape)

    def _spread(self, sources: np.ndarray, width: float) -> np.ndarray:
        """Return how strongly each site picks up each source, shape (n_sites, n_sources)."""
        distances = np.linalg.norm(self._sites[:, None] - sources, axis=-1)
        return (1 + (distances / width) ** 2) ** -1.5
