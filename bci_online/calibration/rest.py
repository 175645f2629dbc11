"""Fitting what reads short windows to a person: the sides for feedback, and their rest."""

from bisect import insort
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bci_online.decoders import geometry
from bci_online.decoders.gauge import Gauge, Rest
from bci_online.decoders.geometry import as_vectors, submatrices, whitener
from bci_online.decoders.members import Linear
from bci_online.decoders.model import Model
from bci_online.eeg.features import rows_of
from bci_online.eeg.markers import REST

STEP_S = 0.125  # between the calibration's windows
MEMORY_S = 1.2  # the time constant of the leak
SIDE_WEIGHT = 0.7  # beside effort
INTENDED_S = (0.4, 5.1)  # after a cue, the person may be imagining
FEWEST_REST_S = 10
NO_REST = (
    "Self-paced commands need the participant's rest, and this model has none for these "
    "electrodes. Calibrate anew, with --calibration unlabeled."
)
_IMAGERY_S = (0.75, 3.25)
_BEFORE_CUE_S = 2.0
_OWN_EFFORT = 1.5  # beside the source's
_SHRINKAGE = 3
_FOLDS = 5
_LONGEST_BASELINE_S = 30
_MOST_WINDOWS = 2400  # five minutes
_EIGENVALUES = 3
_LIMITS = ((0.1, 4.0), (0.0, 6.0))  # of the calibration's power: in the decoded band, and in others


class RestWindows:
    """Collects a calibration's short windows and the times of its cues."""

    def __init__(self) -> None:
        self._windows: deque[tuple[float, np.ndarray]] = deque(maxlen=_MOST_WINDOWS)
        self._channels: tuple[str, ...] = ()
        self._cues: list[tuple[float, str]] = []

    def take(self, time: float, window: np.ndarray, channels: tuple[str, ...]) -> None:
        """Keep a window on these channels. Those on others are let go."""
        if channels != self._channels:
            self._windows.clear()
            self._channels = channels
        self._windows.append((time, window.astype(np.float32)))
        while not self._cues and time - self._windows[0][0] > _LONGEST_BASELINE_S:
            self._windows.popleft()  # who knows what went on so long before the first cue

    def cue(self, time: float, label: str) -> None:
        """Take note of a cue."""
        insort(self._cues, (time, label))

    def rest_of(self, model: Model) -> Rest | None:
        """Return the rest on a calibrated model's channels, if there is enough of it."""
        if not (self._windows and set(model.channels) <= set(self._channels)):
            return None
        times, windows = map(np.array, zip(*self._windows, strict=True))
        rows = rows_of(self._channels, model.channels)
        return fit_rest(model, times, submatrices(windows, rows).astype(float), self._cues)


def side_gauge(model: Model) -> Gauge:
    """Return a reading per class, in standard deviations of the calibration's trials.

    It follows the source's class means and, as far as the model does, the person's own labels.
    """
    n_bands, size = len(model.features.bands), len(model.channels)
    directions = np.zeros((len(model.classes), size, size))
    if model.source:
        directions = _mean_tangents(model, model.classes)
        directions = geometry.strongest(directions - directions.mean(0), _EIGENVALUES)
    if model.target is None:
        assert model.source
        means = submatrices(model.source.means, model.rows(model.channels)).astype(float)
        directions /= np.linalg.norm(directions[0]) + 1e-12
        unlimited = np.tile([-1, np.inf], (n_bands, 1))
        recentering, nothing = whitener(geometry.rough_mean(means)), np.zeros((n_bands, size, size))
        return Gauge(recentering, directions, np.zeros(len(directions)), nothing, unlimited)
    trials, recentering = model.target.trials[:, :n_bands], model.target.recentering[:n_bands]
    precisions = recentering @ recentering
    power = np.median((trials * precisions).sum((-2, -1)), axis=0)
    limits = power[:, None] * np.array([_LIMITS[0], *[_LIMITS[1]] * (n_bands - 1)])
    gauge = Gauge(recentering[0], directions, np.zeros(len(directions)), precisions, limits)
    tangents = gauge.tangents(trials)
    trust, own = _own_sides(model)
    directions = trust * _standardised(directions, tangents) + own - own.mean(0)
    directions = _standardised(directions, tangents)
    # A short window's logarithm lies below a whole trial's, which would pass for imagery.
    middle = model.rest.cued if model.rest else tangents.mean(0)
    return replace(gauge, directions=directions, centre=np.tensordot(directions, middle, 2))


def fit_rest(
    model: Model, times: np.ndarray, windows: np.ndarray, cues: Sequence[tuple[float, str]]
) -> Rest | None:
    """Learn rest from a calibration's short windows, or return None if it holds too little.

    Parameters
    ----------
    times : ndarray, shape (n_windows,)
        When each ends.
    windows : ndarray, shape (n_windows, n_bands, p, p)
    cues : sequence of (float, str)
        Each one's time and class, in order.
    """
    sides = side_gauge(model)
    edges = np.array([-np.inf, *(time for time, label in cues if label != REST), np.inf])
    trial = np.searchsorted(edges, times) - 1
    since, until, clean = times - edges[trial], edges[trial + 1] - times, sides.clean(windows)
    imagery = clean & (since >= _IMAGERY_S[0]) & (since <= _IMAGERY_S[1])
    rest = clean & ((since < INTENDED_S[0]) | (since > INTENDED_S[1]))
    before = rest & (until <= _BEFORE_CUE_S)
    if (
        np.sum(rest & (since > INTENDED_S[1])) * STEP_S < FEWEST_REST_S
        or len(set(trial[imagery])) < 2
    ):
        return None
    # With cues close together there is no rest before them, and all of it must serve.
    before = before if len(set(trial[before])) >= _FOLDS else rest
    vectors = np.zeros((len(windows), len(as_vectors(sides.recentering))))
    vectors[clean] = as_vectors(sides.tangents(windows[clean]))
    commands = [number for number, name in enumerate(model.classes) if name != REST]
    expected = _source_effort(model, [model.classes[number] for number in commands])
    effort, midpoint = _effort(expected, vectors[imagery], vectors[before])
    directions = np.vstack([effort, as_vectors(sides.directions[commands])])
    readings = vectors @ directions.T
    # Rest is judged by directions that were not fitted on it. A cue goes with the time before it.
    folds = np.searchsorted(edges, times + _BEFORE_CUE_S + 1) % _FOLDS
    for held in (folds == fold for fold in range(_FOLDS)):
        if (imagery & ~held).any() and (before & ~held).any():
            other, its_midpoint = _effort(
                expected, vectors[imagery & ~held], vectors[before & ~held]
            )
            readings[held, 0] = vectors[held] @ other - its_midpoint + midpoint

    centre = readings[rest].mean(0)
    levels = _leaky((readings - centre) * clean[:, None])
    zero, spread = levels[rest].mean(0), levels[rest].std(0) + 1e-12
    evidence = evidence_of((levels - zero) / spread).max(-1)
    offset, scale = evidence[rest].mean(), evidence[rest].std() + 1e-12
    peaks = [evidence[imagery & (trial == number)].max() for number in set(trial[imagery])]
    directions = geometry.from_vectors(directions / spread[:, None])
    gauge = replace(sides, directions=directions, centre=(centre + zero) / spread)
    after = times[:, None] - [time for time, _ in cues]
    cued = clean & ((after >= _IMAGERY_S[0]) & (after <= _IMAGERY_S[1])).any(1)
    peak = float((np.median(peaks) - offset) / scale)
    middle = geometry.from_vectors(vectors[cued].mean(0))
    return Rest(gauge, float(offset), float(scale), peak, middle)


def evidence_of(levels: np.ndarray) -> np.ndarray:
    """Turn effort and sides, (..., 1 + n_commands), into each command's evidence."""
    return levels[..., :1] + SIDE_WEIGHT * levels[..., 1:]


def _mean_tangents(model: Model, classes: Sequence[str]) -> np.ndarray:
    """Return the source people's mean tangent vector of each of these classes."""
    assert model.source
    source = model.source
    columns = list(map((source.classes or model.classes).index, classes))
    present = source.counts[:, columns] > 0
    tangents = source.class_tangents(model.rows(model.channels))[:, columns]
    return np.einsum("sk,skij->kij", present / present.sum(0), tangents)


def _own_sides(model: Model) -> tuple[float, np.ndarray]:
    """Return the weight of the source's directions, and the person's own, summed over bands."""
    trust, members = 1.0, [one for one in model.members[-1:] if model.calibration == "labeled"]
    if model.learnt:
        trust, members = model.learnt.trust, list(model.learnt.members)
    elif model.origin.get("own") or model.fits_labels_itself:
        members = []
    elif members:  # of format 1, whose last member is the own one
        trust = float(np.sign(model.members[0].weight))
    size = len(model.channels)
    own = (
        one.weight * one.projection @ one.weights @ one.projection.T
        for one in members
        if isinstance(one, Linear)
    )
    return trust, sum(own, np.zeros((len(model.classes), size, size)))


def _standardised(directions: np.ndarray, tangents: np.ndarray) -> np.ndarray:
    readings = np.tensordot(tangents, directions, ((1, 2), (1, 2)))
    return directions / (np.sqrt(readings.var(0).mean()) + 1e-12)


def _source_effort(model: Model, commands: Sequence[str]) -> np.ndarray | float:
    """Return the source people's imagery less their rest, if the model has their rest."""
    if not (model.source and REST in (model.source.classes or model.classes)):
        return 0.0
    *imagery, rest = _mean_tangents(model, [*commands, REST])
    return _unit(as_vectors(np.mean(imagery, axis=0) - rest))


def _effort(
    expected: np.ndarray | float, imagery: np.ndarray, rest: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return a direction, whitened a little by the person's own scatter, and the midpoint on it."""
    high, low = imagery.mean(0), rest.mean(0)
    direction = expected + _OWN_EFFORT * _unit(high - low)
    residuals = np.concatenate([imagery - high, rest - low])[::2]  # neighbours overlap
    gram = residuals @ residuals.T
    ridge = _SHRINKAGE * gram.trace() / len(high) + 1e-12
    explained = np.linalg.solve(gram + ridge * np.eye(len(gram)), residuals @ direction)
    direction = _unit(direction - explained @ residuals)
    return direction, float(direction @ (high + low) / 2)


def _leaky(readings: np.ndarray) -> np.ndarray:
    from scipy.signal import lfilter  # the windows import this module, and must open quickly

    keep = np.exp(-STEP_S / MEMORY_S)
    return lfilter([1 - keep], [1, -keep], readings, axis=0)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / (np.linalg.norm(vector) + 1e-12)
