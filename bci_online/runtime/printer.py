"""A session's progress as lines in the terminal."""

from collections import Counter
from typing import Any

from bci_online.runtime.results import Results
from bci_online.runtime.terminal import say
from bci_online.session.blinding import blinded
from bci_online.session.events import Calibrated, Epoched, Notice, Outcome, Selection, Trial
from bci_online.session.messages import Scene
from bci_online.session.scores import score
from bci_online.session.state import Status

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
        case Outcome(trial, outcome, time_s):
            say(f"Trial {trial:3}  {outcome} after {time_s:.1f} s")
        case Selection(feedback):
            say(f"Selected: {feedback.selection}")
        case Results():
            say(_result_line(event), bold=True)
            say(f"Saved in {event.folder}")


def _trial_line(trial: Trial) -> str:
    line = f"Trial {trial.trial:3}  {trial.phase:11}  cue {trial.label:6}"
    if trial.prediction:
        line += f"  decided {trial.prediction:6}  p = {max(trial.probabilities):.2f}"
        line += f"  {'correct' if trial.prediction == trial.label else 'wrong'}"
    return line if trial.status == "ok" else f"{line}  ({trial.status})"


def _result_line(results: Results) -> str:
    status = blinded(results.engine.status())
    settings = status.settings
    tally = score(status.trials, status.classes)
    if settings.self_paced:
        line = _control_line(status)
    elif tally.accuracy is None:
        line = f"No trial was scored, of {len(status.trials)} cued."
        if status.trials and not settings.records_only:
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
    if outcomes := Counter(trial.outcome for trial in status.trials if trial.outcome):
        shown = "Sham feedback" if settings.sham else "Shown"
        line += f" {shown}: {', '.join(f'{n} {name}' for name, n in sorted(outcomes.items()))}."
    if lost := status.lost_samples:
        line += f" About {lost} samples were lost on the way."
    return line + (" The participant is simulated." if results.about["simulated"] else "")


def _control_line(status: Status) -> str:
    line, control = f"{status.n_selections} commands.", status.control
    if control and control.carried_out is not None:
        line += f" {control.n_carried_out} of {control.n_intentions} intentions"
        line += f" carried out ({control.carried_out:.0%})"
        if control.time_to_command_s is not None:
            line += f", after {control.time_to_command_s:.1f} s"
        line += "."
    if control and control.false_per_minute is not None:
        line += (
            f" {control.false_per_minute:.1f} false commands a minute of rest, at which blind "
            f"guessing carries out {control.blind_guessing:.0%}."
        )
    return line
