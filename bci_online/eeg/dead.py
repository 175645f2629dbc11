"""Finding channels that carry no EEG."""

import numpy as np

_STRETCH_S = 0.25  # living EEG is never constant for this long
_FAINT_UV = 0.5
_FAINT_SHARE = 0.02  # of the other channels' swing, so that a wrong unit makes nothing flat
_RAIL_UV = 1000.0
_CLIPPED_SHARE = 0.1


def dead_channels(values: np.ndarray, rate: float) -> dict[int, str]:
    """Return ``flat``, ``railed`` or ``nan`` for each column that is dead for some of the time.

    Parameters
    ----------
    values : ndarray, shape (n_times, n_channels)
        Unfiltered, in microvolts.
    """
    signal = values.T
    length = max(2, round(rate * _STRETCH_S))
    starts = np.arange(0, max(1, len(values) - length + 1), length)
    highs = np.maximum.reduceat(signal, starts, axis=1)
    lows = np.minimum.reduceat(signal, starts, axis=1)
    with np.errstate(invalid="ignore"):
        swings = highs - lows
    holds_extreme = (highs[:, 1:] == highs[:, :-1]) | (lows[:, 1:] == lows[:, :-1])
    if swings.min() > _FAINT_UV and swings.max() < np.inf and not holds_extreme.any():
        return {}  # the usual case, which each decision waits for

    swing = swings.sum(axis=1) / len(starts)
    finite = np.isfinite(swing)
    typical = np.sort(swing[finite])[finite.sum() // 2] if finite.any() else 0.0
    flat = (swings.min(axis=1) == 0) | (swing < min(_FAINT_UV, _FAINT_SHARE * typical))
    dead = {}
    for row in np.flatnonzero(~finite | flat | holds_extreme.any(axis=1)).tolist():
        at_rail = (signal[row] == highs[row].max()) | (signal[row] == lows[row].min())
        if not finite[row]:
            dead[row] = "nan"
        elif (at_rail & (np.abs(signal[row]) >= _RAIL_UV)).mean() > _CLIPPED_SHARE:
            dead[row] = "railed"
        elif flat[row]:
            dead[row] = "flat"
    return dead
