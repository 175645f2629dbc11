"""A session's progress as lines in the terminal."""

from typing import Any

from bci_online.runtime.results import Results
from bci_online.runtime.terminal import say
from bci_online.session.events import Calibrated, Epoched, Notice, Selection, Trial
from bci_online.session.messages import Scene
from bci_online.session.scores import score

_COLOURS = {"info": None, "warning": "yellow", "error": "red"}


def print_event(event: Any) -> None:
    """Print an event, a cue or the results, if it is worth a line."""
    match event:
        case Notice(text, level):
            say(text, _COLOURS[level])
        case Scene("baseline"):
            say("Baseline: relax, with the eyes open.")
        case Scene("cue", label):
            say(f"Imagine: {label}", "cyan", bold=True)
        case Trial():
            say(_trial_line(event))
        case Calibrated(calibration):
            say(calibration.verdict, None if calibration.good else "yellow", bold=True)
        case Epoched(trial, cut, in_slice=True):
            say(f"Collected trial {trial} for the calibration: cue {cut.label}")
        case Selection(feedback):
            say(f"Selected: {feedback.selection}")
        case Results():
            say(_result_line(event), bold=True)
            say(f"Saved in {event.folder}")


def _trial_line(trial: Trial) -> str:
    line = f"Trial {trial.trial:3}  {trial.phase:11}  cue {trial.label:6}"
    if trial.prediction:
        line += f"  decided {trial.prediction:6}  p = {max(trial.probabilities):.2f}"
        line += f"  {'hit' if trial.prediction == trial.label else 'miss'}"
    return line if trial.status == "ok" else f"{line}  ({trial.status})"


def _result_line(results: Results) -> str:
    status = results.engine.status()
    settings = status.settings
    tally = score(status.trials, status.classes)
    if tally.accuracy is None:
        line = f"No trial was scored, of {len(status.trials)} cued."
        if status.trials and not (settings.records_only or settings.self_paced):
            line += f" The first {settings.calibration_trials} calibrate: see --calibration-trials."
    else:
        balanced = "" if (share := tally.balanced_accuracy) is None else f", balanced {share:.0%}"
        overlap = f", on {tally.n_independent} independent trials"
        overlap = overlap if tally.n_independent < tally.n_test else ""
        line = (
            f"{tally.n_correct} of {tally.n_test} correct ({tally.accuracy:.0%}{balanced}), "
            f"p = {tally.p_value:.2g} against chance ({tally.chance:.0%}){overlap}. Calibration: "
            f"{'an earlier one' if status.reused else status.calibration}"
            f"{', with adaptive recentering' if settings.adaptive else ''}"
            f"{', learning from the cues' if settings.learn else ''}."
        )
    if lost := status.lost_samples:
        line += f" About {lost} samples were lost on the way."
    return line + (" The participant is simulated." if results.about["simulated"] else "")
