"""Windowed SP-MDM's source: each subject's class means through the trial, for any cap.

With squared log-Euclidean distances, the average over the subjects' prototypes folds into one
direction in the tangent space. That is cheap enough to score each band in each short window.
"""

from dataclasses import dataclass

import numpy as np

from bci_online.decoders import geometry
from bci_online.decoders.gauge import FLOOR
from bci_online.decoders.geometry import congruence, submatrices, whitener
from bci_online.decoders.members import Linear, LinearStack, Member
from bci_online.decoders.source import Source
from bci_online.decoders.subject import SLICE_TRIALS, Subject
from bci_online.eeg.features import Features, Segment, Window
from bci_online.eeg.markers import REST

_REST_WEIGHT = 0.5  # rest differs more from imagery than one side from the other
_WINDOW_S = 0.5
_MU_TOP_HZ = 13.0
_EIGENVALUES = 3  # at each end


def split_band(band: Window) -> list[Window]:
    """Return a band's mu and beta parts."""
    low, high = band
    return [(low, _MU_TOP_HZ), (_MU_TOP_HZ, high)] if low + 2 <= _MU_TOP_HZ <= high - 2 else [band]


def tiles(bands: list[Window], window: Window) -> list[Segment]:
    """Return each band in each short window."""
    count = max(1, round((window[1] - window[0]) / _WINDOW_S))
    edges = np.linspace(*window, count + 1).round(6).tolist()
    return [(band, (edges[n], edges[n + 1])) for band in bands for n in range(count)]


def phases(n_windows: int) -> np.ndarray:
    """The first window holds the response to the cue, and has its own means. The rest share."""
    return np.minimum(np.arange(n_windows), 1)


def class_averages(tangents: np.ndarray, subject: Subject) -> np.ndarray:
    """Average a subject's trials by class. A class without trials stays at the reference."""
    shares = np.eye(subject.n_classes)[subject.labels] / np.maximum(subject.counts, 1)
    return np.tensordot(shares.T, tangents, 1)


def by_phase(tangents: np.ndarray) -> np.ndarray:
    """Average (..., n_windows, p, p) into (..., n_phases, p, p)."""
    phase = phases(tangents.shape[-3])
    return np.stack([tangents[..., phase == n, :, :].mean(-3) for n in np.unique(phase)], -3)


def directions(prototypes: np.ndarray, counts: np.ndarray, n_windows: int) -> np.ndarray:
    """Turn tangents, (n_subjects, n_classes, n_bands, n_phases, p, p), into directions."""
    present = counts > 0
    means = np.einsum("sk,sk...->k...", present / np.maximum(present.sum(0), 1), prototypes)
    return geometry.strongest(means - means.mean(0), _EIGENVALUES)[:, :, phases(n_windows)]


@dataclass(frozen=True, eq=False, kw_only=True)
class WindowedSource(Source):
    """A source that also follows its subjects through the trial.

    Attributes
    ----------
    references : ndarray, shape (n_subjects, n_bands, p, p)
    window_means : ndarray, shape (n_subjects, n_classes, n_bands, n_phases, p, p)
    segments, weights : ndarray, shape (n_bands, n_windows)
        Where each window is among the model's segments, and how much it counts.
    """

    references: np.ndarray
    window_means: np.ndarray
    segments: np.ndarray
    weights: np.ndarray

    def members(
        self, rows: np.ndarray, slice_: Subject | None = None, recentering: np.ndarray | None = None
    ) -> tuple[Member, ...]:
        by_class = self._directions(rows)
        projections = np.tile(np.eye(len(rows)), (len(self.segments), 1, 1))
        if recentering is None:
            projections = whitener(
                geometry.rough_mean(submatrices(self.references, rows).astype(float))
            )
        weights = self.weights * self.slope(len(rows), recentering is not None)
        if REST in self.picked:
            weights = np.full_like(weights, _REST_WEIGHT * weights.mean())

        def with_bias(bias: np.ndarray) -> list[Linear]:
            return [
                Linear(
                    projections[band],
                    weights[band, window] * by_class[:, band, window],
                    bias / self.segments.size,
                    segment=int(segment),
                    floor=FLOOR,
                )
                for (band, window), segment in np.ndenumerate(self.segments)
            ]

        members = with_bias(np.zeros(len(by_class)))
        if slice_ is None or recentering is None:
            return tuple(members)
        # Short windows don't average to the identity, so the slice's mean is the boundary.
        centre = LinearStack(members).logits(congruence(slice_.trials, recentering)).mean(0)
        return tuple(with_bias(-centre))

    def held_out_scores(
        self, subject: Subject, features: Features, rows: np.ndarray, which: slice, aligned: bool
    ) -> np.ndarray:
        if not aligned:
            return super().held_out_scores(subject, features, rows, which, aligned)
        # The logarithms depend on the subject alone, so all folds of a validation share them.
        key = ("held out", features, rows.tobytes(), which.start, which.step)
        if key not in subject.kept:
            slice_, recentering = subject.first_slice(features, rows)
            numbers = range(len(subject.labels))[which]
            needed = sorted({*range(len(slice_.trials)), *numbers})
            windows = submatrices(subject.trials[np.ix_(needed, self.segments.ravel())], rows)
            recentered = congruence(windows, recentering[self.segments.ravel()])
            vectors = geometry.as_vectors(geometry.logm(recentered, FLOOR))
            centred = vectors[np.searchsorted(needed, numbers)] - vectors[:SLICE_TRIALS].mean(0)
            subject.kept[key] = centred.reshape(len(centred), -1).astype(np.float32)
        weights = self.weights * self.slope(len(rows), aligned)
        by_class = geometry.as_vectors(self._directions(rows)) * weights[..., None]
        return subject.kept[key] @ by_class.reshape(len(by_class), -1).T

    def prepare(self, rows: np.ndarray) -> None:
        self._directions(rows)
        self.class_tangents(rows)  # for feedback

    def _directions(self, rows: np.ndarray) -> np.ndarray:
        if (key := rows.tobytes()) not in self._made:
            prototypes = self.tangents(self.references[:, :, None], self.window_means, rows)
            counts, n_windows = self.pick(self.counts), self.segments.shape[1]
            self._made[key] = directions(self.pick(prototypes), counts, n_windows)
        return self._made[key]
