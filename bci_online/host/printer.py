"""A session's progress as lines in the terminal."""

from typing import Any

from bci_online.host.results import Results
from bci_online.host.terminal import say
from bci_online.session.events import Calibrated, Feedback, Notice, Trial
from bci_online.session.messages import Scene
from bci_online.session.scores import score

_STYLES = {"info": None, "warning": "yellow", "error": "bold red"}


def print_event(event: Any) -> None:
    """Print an event, a cue or the results, if it is worth a line."""
    match event:
        case Notice(text, level):
            say(text, _STYLES[level])
        case Scene("baseline"):
            say("Baseline: relax, with the eyes open.")
        case Scene("cue", label):
            say(f"Imagine: {label}", "bold cyan")
        case Trial():
            say(_trial_line(event))
        case Calibrated(calibration):
            say(calibration.verdict, "bold" if calibration.good else "yellow")
        case Feedback(selection=str(name)):
            say(f"Selected: {name}")
        case Results():
            say(_result_line(event), "bold")
            say(f"Saved in {event.folder}")


def _trial_line(trial: Trial) -> str:
    line = f"Trial {trial.trial:3}  {trial.phase:11}  cue {trial.label:6}"
    if trial.prediction:
        line += f"  decided {trial.prediction:6}  p = {max(trial.probabilities):.2f}"
        line += f"  {'hit' if trial.prediction == trial.label else 'miss'}"
    return line if trial.status == "ok" else f"{line}  ({trial.status})"


def _result_line(results: Results) -> str:
    engine = results.engine
    tally = score(engine.trials, engine.classes)
    if tally.accuracy is None:
        line = f"No trial was scored, of {len(engine.trials)} cued."
        if engine.trials and not (engine.decoder.records_only or engine.settings.self_paced):
            line += f" The first {engine.decoder.slice.size} calibrate: see --calibration-trials."
    else:
        line = (
            f"{tally.n_correct} of {tally.n_test} right ({tally.accuracy:.0%}), "
            f"p = {tally.p_value:.2g} against chance. Calibration: "
            f"{'an earlier one' if engine.decoder.reused else results.calibration_kind}"
            f"{', with adaptive recentering' if engine.settings.adaptive else ''}."
        )
    if lost := engine.intake.lost_samples:
        line += f" About {lost} samples were lost on the way."
    return line + (" The participant is simulated." if results.about["simulated"] else "")
