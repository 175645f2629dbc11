"""Scores of self-paced control, against cues that the decoder was never told of."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bci_online.calibration.rest import INTENDED_S
from bci_online.session.control import Trigger
from bci_online.session.settings import ControlSettings

_CURVE_THRESHOLDS = (0.3, 0.6, 0.9, 1.2, 1.5, 2.0, 2.5, 3.0, 4.0)


@dataclass(frozen=True)
class ControlScore:
    """An intention is carried out if the first command from 0.4 to 5.1 s after its cue is its own.

    Any command outside those spans is false.

    Attributes
    ----------
    carried_out : float or None
        The share of the intentions. None if none was cued.
    false_per_minute : float or None
        Per minute outside the spans, which is ``rest_minutes``.
    time_to_command_s : float or None
        The median, over those carried out.
    blind_guessing : float or None
        The share that commands at random, at the false rate, would carry out.
    curve : tuple of (float, float, float)
        What other thresholds would have given: each with its share and its false rate.
    cut_short : tuple of int
        The trials whose prompt the operator interrupted. They are not scored.
    """

    n_intentions: int
    n_carried_out: int
    n_wrong: int
    n_false: int
    rest_minutes: float
    carried_out: float | None
    false_per_minute: float | None
    time_to_command_s: float | None
    blind_guessing: float | None
    curve: tuple[tuple[float, float | None, float | None], ...] = ()
    cut_short: tuple[int, ...] = ()


def blind_guessing(false_per_minute: float, n_commands: int) -> float:
    """Return the share of intentions that random commands at this rate would carry out."""
    span_minutes = (INTENDED_S[1] - INTENDED_S[0]) / 60
    return (1 - math.exp(-false_per_minute * span_minutes)) / n_commands


def control_score(
    log: np.ndarray,
    cues: Sequence[tuple[float, int]],
    n_commands: int,
    settings: ControlSettings | None = None,
) -> ControlScore:
    """Score `Control.log` against each intention's time and class. With settings, add the curve."""
    times, steps, evidence, classes, fired = log.reshape(-1, 5).T
    starts, wanted = np.reshape(sorted(cues), (-1, 2)).T
    latest = np.searchsorted(starts, times - INTENDED_S[0], side="right") - 1
    since = times - np.append(starts, -np.inf)[latest]
    intended = since <= INTENDED_S[1]
    minutes = float(steps[~intended].sum() / 60)

    def tally(fired: np.ndarray) -> ControlScore:
        within = np.flatnonzero(fired & intended)
        first = within[np.unique(latest[within], return_index=True)[1]]
        correct = first[classes[first] == wanted[latest[first]]]
        n_false = int(np.sum(fired & ~intended))
        rate = n_false / minutes if minutes else None
        return ControlScore(
            len(starts),
            len(correct),
            len(first) - len(correct),
            n_false,
            minutes,
            len(correct) / len(starts) if len(starts) else None,
            rate,
            float(np.median(since[correct])) if len(correct) else None,
            None if rate is None else blind_guessing(rate, n_commands),
        )

    curve = []
    for threshold in _CURVE_THRESHOLDS if settings else ():
        assert settings
        trigger, windows = Trigger(settings), zip(evidence.tolist(), steps.tolist(), strict=True)
        other = tally(
            np.array([trigger.fires(one, threshold, step) for one, step in windows], bool)
        )
        curve.append((threshold, other.carried_out, other.false_per_minute))
    return replace(tally(fired > 0), curve=tuple(curve))
