"""Keeping a blinded session's arm off every screen."""

from dataclasses import replace

from bci_online.session.events import Event, Trial
from bci_online.session.settings import Settings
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


def may_show(event: Event, settings: Settings) -> bool:
    """Hide the decisions of a blinded session, and those on prompts, which command nothing."""
    is_test = isinstance(event, Trial) and event.phase == "test"
    return not (is_test and (settings.blind or settings.self_paced))


def as_shown(trial: Trial, classes: tuple[str, ...]) -> Trial:
    """Return a trial that is correct if it was a hit, and wrong if it was a miss."""
    answers = {"hit": trial.label, "miss": classes[classes.index(trial.label) - 1]}
    return replace(trial, prediction=answers.get(trial.outcome or ""), probabilities=())
