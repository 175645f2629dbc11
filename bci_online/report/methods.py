"""The methods paragraph, made from what a session really used."""

from collections import Counter
from collections.abc import Iterator

from bci_online.decoders.description import METHODS
from bci_online.report.sessions import Session

_ESTIMATORS = {"ridge": "a small ridge", "oas": "oracle approximating shrinkage"}


def methods(session: Session) -> str:
    """Describe the recording, the cues, the decoder, its calibration and the scoring."""
    parts = [*_recording(session), *_cues(session)]
    if session.settings.records_only:
        parts.append("Nothing was decoded.")
    else:
        parts += (*_decoding(session), *_calibration(session), *_scoring(session))
    return " ".join(parts)


def _recording(session: Session) -> Iterator[str]:
    summary = session.summary
    eeg = "Simulated EEG" if session.protocol.simulated else "EEG"
    if rate := summary["declared_rate"]:
        eeg += f" ({len(summary['labels'])} channels, {rate:g} Hz)"
    program = f"bci-online {summary['versions']['bci-online']}"
    if session.live:
        yield f"{eeg} was received over Lab Streaming Layer and processed online by {program}."
    else:
        yield (
            f"{eeg} from {_count(len(session.inputs), 'file')} was replayed offline, sample by "
            f"sample, through the online pipeline of {program}."
        )


def _cues(session: Session) -> Iterator[str]:
    settings, timing = session.settings, session.settings.timing
    counts = Counter(trial.label for trial in session.trials)
    if not counts:
        return
    cued = ", ".join(f"{counts[name]} {name}" for name in session.classes)
    runs = _count(len({trial.run for trial in session.trials}), "run")
    yield f"There were {_count(counts.total(), 'trial')} ({cued}) in {runs}."
    if not session.live:  # what the participant saw belongs to the original session
        return
    if settings.markers:
        yield "Another program presented the cues and sent their markers."
        return
    beep = f", with a tone {min(timing.beep, timing.cross):g} s before the cue" * bool(timing.beep)
    yield (
        f"After a baseline of {timing.baseline:g} s, each trial showed a fixation cross for "
        f"{timing.cross:g} s{beep}, then a {settings.display.cue_position} cue for "
        f"{timing.cue:g} s. Classes were balanced and in random order."
    )
    if session.score.n_test:
        yield (
            f"In test trials, {timing.feedback:g} s of feedback began after the scored epoch, and "
            f"{timing.rest[0]:g} to {timing.rest[1]:g} s of rest followed."
        )


def _decoding(session: Session) -> Iterator[str]:
    summary, features, protocol = session.summary, session.features, session.protocol
    (low, high), (start, end) = features.bands[0], features.window
    yield (
        f"Signals from {_count(len(summary['channels']), 'electrode')} "
        f"({', '.join(summary['channels'])}) were band-passed at {low:g}\N{EN DASH}{high:g} Hz "
        f"with a causal Butterworth filter of order {features.order}, without re-referencing."
    )
    if summary["dropped"]:
        yield f"Left out by the end of the session: {', '.join(summary['dropped'])}."
    yield (
        f"The covariance matrix of each epoch, {start:g}\N{EN DASH}{end:g} s after the cue, was "
        f"estimated with {_ESTIMATORS[features.covariance]} and classified by "
        f"{METHODS.get(protocol.decoder, protocol.decoder)}."
    )
    described = summary["model"]["description"]
    if protocol.decoder != "none":
        credit = f" ({described['Credit'].rstrip('.')})" if "Credit" in described else ""
        people = described["Trained on"].split(",")[0]
        yield f"The source model was trained on recordings of {people}{credit}."
    if protocol.trained_on:
        yield "The model was fitted on this recording, so the score is not an independent test."


def _calibration(session: Session) -> Iterator[str]:
    protocol = session.protocol
    aligned = "regularised towards the source people"
    if protocol.decoder != "spd-mani-net-reg":
        aligned = "recentered on their Riemannian mean"
    if protocol.reused:
        yield f"An earlier session's {protocol.reused} calibration was reused."
    if protocol.slice_size:
        statuses = [str(trial.status) for trial in session.trials if trial.phase == "calibration"]
        labels = "also used" if protocol.calibration == "labeled" or protocol.learns else "not used"
        times = len(session.summary["calibrations"])
        yield (
            f"For calibration, {_count(len(statuses), 'trial')} ({statuses.count('ok')} usable) "
            f"were set aside and never scored: matrices were {aligned}, and the trials' labels "
            f"were {labels}." + f" The calibration was fitted {times} times." * (times > 1)
        )
    elif session.settings.calibration != "none" and not protocol.reused:
        yield "The calibration was not completed."
    elif not protocol.reused:
        yield "The model was not calibrated to the participant."
    if protocol.adaptive:
        yield "After each clean trial's decision, the reference moved towards it, using no label."
    if session.settings.learn:
        yield (
            f"After the calibration and after every {session.settings.learn_every} test trials, a "
            "new model was fitted from the cues of all finished trials. Each trial was decided by "
            "a model that had not seen it."
        )
    elif not protocol.adaptive:
        yield "The model was not updated from test trials."


def _scoring(session: Session) -> Iterator[str]:
    if session.settings.self_paced:
        feedback = session.settings.feedback
        levels = [f"{feedback.threshold_of(n):g} ({n})" for n in session.classes]
        yield (
            f"In self-paced use, sliding windows were classified about {feedback.rate:g} times a "
            f"second, their probabilities were smoothed exponentially (factor "
            f"{feedback.smoothing:g}), and a class was selected on reaching {', '.join(levels)}."
        )
    if n_test := session.score.n_test:
        yield (
            f"Accuracy counts all {_count(n_test, 'test trial')}, including those flagged as "
            "artifacts; a trial without a decision counts as wrong. It was compared with the share "
            f"of the most frequent class ({session.score.chance:.0%}) by a one-sided exact "
            f"binomial test on the {session.score.n_independent} trials that did not overlap."
        )


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
