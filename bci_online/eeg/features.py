"""How an epoch becomes covariance matrices."""

from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from bci_online.eeg.epoch import Epoch, Window

RIDGE = 0.001
_FLOOR = 1e-30  # keeps even an epoch of zeros positive definite
_SAMPLES_PER_CYCLE = 4


def covariance(signals: np.ndarray, estimator: str = "ridge") -> np.ndarray:
    """Turn band-passed signals, (..., n_channels, n_times), into positive definite matrices.

    ``ridge`` does not depend on the number of samples, so a model serves any rate. ``oas`` is
    Chen's oracle approximating shrinkage as scikit-learn has it, for comparing with papers.
    """
    n_channels, n_times = signals.shape[-2:]
    if estimator == "oas":
        signals = signals - signals.mean(-1, keepdims=True)
    sample = signals @ signals.mT / n_times
    power = np.trace(sample, axis1=-2, axis2=-1)[..., None, None] / n_channels + _FLOOR
    if estimator == "ridge":
        return sample + RIDGE * power * np.eye(n_channels)
    squares = np.mean(sample**2, axis=(-2, -1), keepdims=True)
    spread = (n_times + 1) * (squares - power**2 / n_channels)
    share = (squares + power**2) / np.maximum(spread, squares + power**2)
    return (1 - share) * sample + share * power * np.eye(n_channels)


class Features(BaseModel):
    """The preprocessing that a model was trained with, and must be run with.

    Attributes
    ----------
    bands
        In Hz. The decoder sees the first alone; any others serve to detect artifacts.
    order
        Of the causal Butterworth filters.
    window
        The scored epoch, in seconds after the cue.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    bands: tuple[Window, ...] = Field(default=((8.0, 30.0), (2.0, 7.0)), min_length=1, max_length=4)
    order: int = Field(default=4, ge=1, le=8)
    window: Window = (0.25, 2.25)
    covariance: Literal["ridge", "oas"] = "ridge"

    @model_validator(mode="after")
    def _ranges(self) -> Self:
        if not all(0.1 <= low < high <= 1000 for low, high in self.bands):
            raise ValueError("a band is [low, high], between 0.1 and 1000 Hz")
        if not 0 <= self.window[0] <= self.window[1] - 0.25 <= 19.75:
            raise ValueError("the window is [start, end], 0.25 s or longer, within 0 to 20 s")
        return self

    def matrices(self, epoch: Epoch) -> np.ndarray:
        """Return an epoch's covariance in each band, (n_bands, n_channels, n_channels)."""
        highest = max(high for _, high in self.bands)
        stride = max(1, int(epoch.rate / (_SAMPLES_PER_CYCLE * highest)))
        # OAS depends on the number of samples, so it gets them all.
        data = epoch.data[..., :: stride if self.covariance == "ridge" else 1]
        return covariance(np.ascontiguousarray(data), self.covariance)
