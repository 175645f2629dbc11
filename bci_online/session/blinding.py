"""Keeping a blinded session's arm off every screen."""

from dataclasses import replace

from bci_online.session.events import Trial
from bci_online.session.state import Status


def blinded(status: Status) -> Status:
    """Return the status that may be shown: with what the participant saw in place of decisions."""
    if not status.settings.blind:
        return status
    settings = status.settings.without_arm()
    shown = (trial for trial in status.trials if trial.outcome or trial.phase != "test")
    return replace(
        status, settings=settings, trials=tuple(as_shown(one, status.classes) for one in shown)
    )


def as_shown(trial: Trial, classes: tuple[str, ...]) -> Trial:
    """Return a trial that is correct if it was a hit, and wrong if it was a miss."""
    answers = {"hit": trial.label, "miss": classes[classes.index(trial.label) - 1]}
    return replace(trial, prediction=answers.get(trial.outcome or ""), probabilities=())
