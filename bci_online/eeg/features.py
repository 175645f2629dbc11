"""Epochs: the bands and windows that a model needs, and how they become covariance matrices."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from bci_online.errors import UserError

Window = tuple[float, float]
RIDGE = 0.001
LATE_S = 0.45  # all of an epoch but so much can be summed before it ends
_FLOOR = 1e-30  # keeps even an epoch of zeros positive definite
_SAMPLES_PER_CYCLE = 4

Segment = tuple[Window, Window]  # a band in Hz, and a window in seconds after the cue


def window_samples(window: Window, rate: float) -> tuple[int, int]:
    """Return a window's first sample and the one after its last, counted from the cue."""
    return round(window[0] * rate), round(window[1] * rate)


@dataclass(frozen=True, eq=False)
class Epoch:
    """Band-passed EEG at the amplifier's own rate. `Features.epoch` makes one.

    Attributes
    ----------
    data : ndarray, shape (n_bands, n_channels, n_times)
        In microvolts. Where only the matrices are needed, it has no times.
    scatter : ndarray, shape (n_segments, n_channels, n_channels)
        Each segment's sample covariance, which is the same whichever other channels there are.
    lengths : ndarray, shape (n_segments,)
        The samples that each was taken from.
    """

    data: np.ndarray
    rate: float
    channels: tuple[str, ...]
    scatter: np.ndarray
    lengths: np.ndarray

    def pick(self, channels: Sequence[str]) -> "Epoch":
        """Keep these channels, in this order."""
        if tuple(channels) == self.channels:
            return self
        rows = rows_of(self.channels, tuple(channels))
        scatter = self.scatter.take(rows, 1).take(rows, 2)
        return Epoch(self.data.take(rows, 1), self.rate, tuple(channels), scatter, self.lengths)


@lru_cache
def rows_of(cap: tuple[str, ...], channels: tuple[str, ...]) -> np.ndarray:
    """Return where these channels are in a cap."""
    return np.array([cap.index(name) for name in channels], int)


def covariance(signals: np.ndarray) -> np.ndarray:
    """Turn band-passed signals, (..., n_channels, n_times), into positive definite matrices."""
    return _regularised(signals @ signals.mT / signals.shape[-1])


def _regularised(scatter: np.ndarray, oas_lengths: np.ndarray | None = None) -> np.ndarray:
    """Add a ridge, which serves any sampling rate, or shrink by OAS as scikit-learn does."""
    n_channels = scatter.shape[-1]
    power = scatter.trace(0, -2, -1)[..., None, None] / n_channels + _FLOOR
    if oas_lengths is None:
        ridged = scatter.copy()
        diagonals = ridged.reshape(*scatter.shape[:-2], 1, n_channels**2)[..., :: n_channels + 1]
        diagonals += RIDGE * power
        return ridged
    squares = np.mean(scatter**2, axis=(-2, -1), keepdims=True)
    spread = (oas_lengths[:, None, None] + 1) * (squares - power**2 / n_channels)
    share = (squares + power**2) / np.maximum(spread, squares + power**2)
    return (1 - share) * scatter + share * power * np.eye(n_channels)


class Features(BaseModel):
    """The preprocessing that a model was trained with, and must be run with.

    Attributes
    ----------
    bands
        In Hz, each taken over the whole ``window``. The first is decoded, and any others serve
        to detect artifacts.
    order
        Of the causal Butterworth filters.
    window
        The scored epoch, in seconds after the cue.
    parts
        Further pairs of a band and a window, for members that need their own.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    bands: tuple[Window, ...] = Field(default=((8.0, 30.0), (2.0, 7.0)), min_length=1, max_length=4)
    order: int = Field(default=4, ge=1, le=8)
    window: Window = (0.25, 2.25)
    covariance: Literal["ridge", "oas"] = "ridge"
    parts: tuple[Segment, ...] = Field(default=(), max_length=64)

    @model_validator(mode="after")
    def _ranges(self) -> Self:
        if not all(0.1 <= low < high <= 1000 for low, high in self.filters):
            raise ValueError("a band is [low, high], between 0.1 and 1000 Hz")
        if not all(-5 <= start <= end - 0.25 <= 24.75 for _, (start, end) in self.segments):
            raise ValueError("the window is [start, end], 0.25 s or longer, within -5 to 25 s")
        return self

    @cached_property
    def segments(self) -> tuple[Segment, ...]:
        """The band and the window of each of an epoch's matrices."""
        return (*((band, self.window) for band in self.bands), *self.parts)

    @cached_property
    def filters(self) -> tuple[Window, ...]:
        """Every band that is needed, once."""
        return tuple(dict.fromkeys(band for band, _ in self.segments))

    @cached_property
    def span(self) -> Window:
        """The window that holds all the others."""
        starts, ends = zip(*(window for _, window in self.segments), strict=True)
        return min(starts), max(ends)

    @cached_property
    def groups(self) -> tuple[tuple[int, ...], ...]:
        """The segments by band and length. Windows that tile an epoch share their reference."""
        groups: dict[tuple[Window, float], list[int]] = {}
        for number, (band, (start, end)) in enumerate(self.segments):
            groups.setdefault((band, round(end - start, 6)), []).append(number)
        return tuple(map(tuple, groups.values()))

    def with_parts(self, parts: Sequence[Segment]) -> "Features":
        """Return these features with further segments, where they are new."""
        new = tuple(part for part in parts if part not in self.segments)
        return Features.model_validate(self.model_dump() | {"parts": self.parts + new})

    @cached_property
    def highest(self) -> float:
        """The top of the highest band."""
        return max(high for _, high in self.filters)

    def check_rate(self, rate: float) -> None:
        """Refuse a sampling rate that can't carry the bands."""
        if rate <= 2 * self.highest:
            raise UserError(
                f"The EEG is sampled at {rate:g} Hz, too slowly for a band that reaches "
                f"{self.highest:g} Hz. Record at more than {2 * self.highest:g} Hz."
            )

    def stride(self, rate: float) -> int:
        """Return the step between the samples that a covariance needs."""
        return max(1, int(rate / (_SAMPLES_PER_CYCLE * self.highest)))

    def early_sums(self, data: np.ndarray, rate: float) -> np.ndarray:
        """Sum each segment's products, up to `LATE_S` before the end of the filtered `span`."""
        places = _places(self, rate).early
        sums = np.empty((len(places), data.shape[1], data.shape[1]))
        for place, out in zip(places, sums, strict=True):
            np.matmul(data[place], data[place].T, out=out)
        return sums

    def epoch(
        self,
        data: np.ndarray,
        rate: float,
        channels: tuple[str, ...],
        samples: bool = True,
        early_sums: np.ndarray | None = None,
    ) -> Epoch:
        """Take the filtered `span`, (n_filters, n_channels, n_times), and keep its ``samples``."""
        _, late, lengths = _places(self, rate)
        scatter = self.early_sums(data, rate) if early_sums is None else early_sums.copy()
        for segment, place in late.items():
            signal = data[place]
            if self.covariance == "oas":
                signal = signal - signal.mean(-1, keepdims=True)
            scatter[segment] += signal @ signal.T
        scatter /= lengths[:, None, None]
        kept = data[: len(self.bands), :, : None if samples else 0].copy()
        return Epoch(kept, rate, channels, scatter, lengths)

    def matrices(self, epoch: Epoch) -> np.ndarray:
        """Return an epoch's covariances, (n_segments, n_channels, n_channels)."""
        return _regularised(epoch.scatter, epoch.lengths if self.covariance == "oas" else None)


class _Places(NamedTuple):
    """Each segment's indices into the filtered span, and its number of samples."""

    early: list[tuple[int, slice, slice]]
    late: dict[int, tuple[int, slice, slice]]
    lengths: np.ndarray


@lru_cache
def _places(features: Features, rate: float) -> _Places:
    origin, end = window_samples(features.span, rate)
    stride, n_early = features.stride(rate), end - origin - round(LATE_S * rate)
    if features.covariance == "oas":  # it depends on the samples' number and mean, so it gets all
        stride, n_early = 1, 0
    early, late, lengths = [], {}, []
    for segment, (band, window) in enumerate(features.segments):
        start, stop = (sample - origin for sample in window_samples(window, rate))
        split = start + stride * len(range(start, min(stop, n_early), stride))
        rows = features.filters.index(band), slice(None)
        early.append((*rows, slice(start, split, stride)))
        if split < stop:
            late[segment] = (*rows, slice(split, stop, stride))
        lengths.append(len(range(start, stop, stride)))
    return _Places(early, late, np.array(lengths))


def signals_of(epochs: Sequence[Epoch]) -> np.ndarray:
    """Return the samples of the decoded band, (n_epochs, n_channels, n_times)."""
    return np.array([epoch.data[0] for epoch in epochs])
