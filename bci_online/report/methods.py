"""The methods paragraph, made from what a session really used."""

from collections import Counter
from collections.abc import Iterator

from bci_online.calibration.rest import INTENDED_S, MEMORY_S
from bci_online.decoders.description import METHODS
from bci_online.decoders.learning import learning_parts
from bci_online.decoders.pipeline import names_a_file
from bci_online.eeg.chain import SHORT_WINDOW_S
from bci_online.eeg.features import Window
from bci_online.report.sessions import Session

_ESTIMATORS = {"ridge": "a small ridge", "oas": "oracle approximating shrinkage"}


def methods(session: Session) -> str:
    """Describe the recording, the cues, the decoder, its calibration and the scoring."""
    parts = [*_recording(session), *_cues(session)]
    if session.settings.records_only:
        parts.append("Nothing was decoded.")
    else:
        parts += (*_decoding(session), *_calibration(session), *_learning(session))
        parts += _control(session) if session.settings.self_paced else _feedback(session)
        parts += _scoring(session)
    if session.settings.group:
        parts.append(f"The participant was in the group {session.settings.group}.")
    return " ".join(parts)


def _recording(session: Session) -> Iterator[str]:
    summary = session.summary
    eeg = "Simulated EEG" if session.protocol.simulated else "EEG"
    if rate := summary["declared_rate"]:
        eeg += f" ({len(summary['labels'])} channels, {rate:g} Hz)"
    program = f"bci-online {summary['versions']['bci-online']}"
    if session.live:
        route = "through BrainFlow" if session.settings.board else "over Lab Streaming Layer"
        received = "" if session.protocol.simulated else f"received {route} and "
        yield f"{eeg} was {received}processed online by {program}."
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
    cross, in_slice = timing.cross, min(timing.cross, timing.calibration_cross)
    prompted = settings.self_paced and not session.format_1
    if prompted and not session.protocol.slice_size:
        return
    cross = in_slice if prompted else cross
    shorter = session.protocol.slice_size and in_slice < cross and not session.format_1
    beep = f", with a tone {min(timing.beep, cross):g} s before the cue" * bool(timing.beep)
    yield (
        f"After a baseline of {timing.baseline:g} s, each {'calibration ' * prompted}trial showed "
        f"a fixation cross for {cross:g} s{f' ({in_slice:g} s in calibration)' * bool(shorter)}"
        f"{beep}, then a {settings.display.cue_position} cue for {timing.cue:g} s. "
        "Classes were balanced and in random order."
    )
    if not session.score.n_test or prompted:
        return
    shown = f"{timing.feedback:g} s of feedback began after the scored epoch"
    if settings.task == "targets":
        shown = "feedback ran from the cue to the outcome"
    elif settings.display.feedback_from_cue:
        shown = f"feedback ran from the cue until {timing.feedback:g} s after the scored epoch"
    yield f"In test trials, {shown}, and {_span(timing.rest)} s of rest followed."
    if settings.display.feedback == "hand":
        yield "The feedback was a central picture of a hand that closed with the evidence."


def _decoding(session: Session) -> Iterator[str]:
    summary, features, protocol = session.summary, session.features, session.protocol
    yield (
        f"Signals from {_count(len(summary['channels']), 'electrode')} "
        f"({', '.join(summary['channels'])}) were band-passed at {_span(features.bands[0])} Hz "
        f"with a causal Butterworth filter of order {features.order}, without re-referencing."
    )
    if summary["dropped"]:
        yield f"Left out by the end of the session: {', '.join(summary['dropped'])}."
    epoch, estimator = f"{_span(features.window)} s after the cue", _ESTIMATORS[features.covariance]
    method = METHODS.get(protocol.decoder, protocol.decoder)
    if names_a_file(protocol.decoder):
        yield (
            f"The samples of each epoch, {epoch}, were classified by the scikit-learn pipeline "
            f"{protocol.decoder}."
        )
    elif protocol.decoder == "windowed-sp-mdm":
        tiles = [part for part in features.parts if part not in learning_parts(features)]
        n_windows = len({window for _, window in tiles}) or 1
        bands = dict.fromkeys(band for band, _ in tiles) or features.bands[:1]
        yield (
            f"Each epoch, {epoch}, was cut into {_count(n_windows, 'window')} "
            f"and filtered likewise at {' and '.join(map(_span, bands))} Hz. Their covariance "
            f"matrices were estimated with {estimator} and classified by {method}."
        )
    else:
        yield (
            f"The covariance matrix of each epoch, {epoch}, was estimated with {estimator} and "
            f"classified by {method}."
        )
    described = summary["model"]["description"]
    if protocol.decoder == "none" or described["Trained on"] == "nobody":
        yield "There was no source model: it was fitted on the participant's labeled trials alone."
    else:
        credit = f" ({described['Credit'].rstrip('.')})" if "Credit" in described else ""
        people = described["Trained on"].split(",")[0]
        yield f"The source model was trained on recordings of {people}{credit}."
    if protocol.trained_on:
        yield "The model was fitted on this recording, so the score is not an independent test."


def _calibration(session: Session) -> Iterator[str]:
    protocol, described = session.protocol, session.summary["model"]["description"]
    aligned = "matrices were recentered on their Riemannian mean"
    if protocol.decoder == "spd-mani-net-reg":
        aligned = "matrices were regularised towards the source people"
    elif names_a_file(protocol.decoder):
        aligned = (
            "the pipeline got as much of them as it asked for, and nothing recentered its input"
        )
    if protocol.reused:
        yield f"An earlier session's {protocol.reused} calibration was reused."
    if "Learnt from" in described:
        yield f"The model began with what it had learnt from {described['Learnt from']}."
    if protocol.slice_size:
        statuses = [str(trial.status) for trial in session.trials if trial.phase == "calibration"]
        labels = "also used" if protocol.calibration == "labeled" or protocol.learns else "not used"
        times = len(session.summary["calibrations"])
        yield (
            f"For calibration, {_count(len(statuses), 'trial')} ({statuses.count('ok')} usable) "
            f"were set aside and never scored: {aligned}, and the trials' labels "
            f"were {labels}." + f" The calibration was fitted {times} times." * (times > 1)
        )
    elif session.settings.calibration != "none" and not protocol.reused:
        yield "The calibration was not completed."
    elif not protocol.reused:
        yield "The model was not calibrated to the participant."


def _learning(session: Session) -> Iterator[str]:
    protocol, described = session.protocol, session.summary["model"]["description"]
    # A decoder that is trained on the slice, or a pipeline, takes the labels in its own way.
    own_way = protocol.decoder != "none" and (
        described["Trained on"] == "nobody" or names_a_file(protocol.decoder)
    )
    labeled = protocol.slice_size and protocol.calibration == "labeled" and not own_way
    if protocol.learns or "Learnt from" in described or (labeled and not session.format_1):
        parts = learning_parts(session.features)
        mixed = ", which was added to the decoder's output with weights fitted on left-out trials"
        yield (
            "The labels trained a ridge regression on the tangent vectors of "
            f"{_span(parts[0][1])} s at {', '.join(_span(band) for band, _ in parts)} Hz"
            f"{mixed * (protocol.decoder != 'none')}."
        )
    if protocol.adaptive:
        yield "After each clean trial's decision, the reference moved towards it, using no label."
    if protocol.learns:
        yield (
            "The regression was fitted anew, from the cues of finished trials, after every "
            f"{_count(session.settings.learn_every, 'test trial')}. Each trial was decided by "
            "a model that had not seen it."
        )
    elif not protocol.adaptive:
        yield "The model was not updated from test trials."


def _feedback(session: Session) -> Iterator[str]:
    settings, feedback, targets = (
        session.settings,
        session.settings.feedback,
        session.settings.targets,
    )
    seen = session.live and session.score.n_test and not settings.markers
    if session.format_1 or not (seen or session.outcomes):
        return
    leak = f"a time constant of {MEMORY_S:g} s"
    if feedback.smoothing is not None:
        leak = f"a factor of {feedback.smoothing:g} per window"
    yield (
        f"For feedback, windows of {SHORT_WINDOW_S:g} s were read about {feedback.rate:g} times a "
        f"second and summed from the cue on, with a leak ({leak}). No decision depended on that."
    )
    if settings.sham:
        yield (
            "The feedback was sham: seeded random readings took the place of the EEG's, and leaned "
            f"towards the cued class in {settings.sham_success:.0%} of the trials. Accuracy is "
            "that of the true decisions."
        )
    if settings.blind:
        yield "An allocation file set the group and the kind of feedback, which no screen showed."
    if settings.task == "targets":
        difficulty = f"The difficulty was {targets.difficulty:g}."
        if targets.follow_performance:
            difficulty = (
                f"The difficulty began at {targets.difficulty:g}, and rose after each hit and fell "
                "otherwise, so as to settle at 70% hits."
            )
        yield (
            "This evidence steered a cursor, and a trial ended in a hit, a miss, or a time-out "
            f"after {max(targets.timeout, session.features.span[1]):g} s. {difficulty} The cursor "
            "moved during the scored epoch, so gaze is not ruled out."
        )
    if not session.live:
        yield "These outcomes were worked out in the replay."


def _control(session: Session) -> Iterator[str]:
    settings, feedback, control = (
        session.settings,
        session.settings.feedback,
        session.settings.control,
    )
    if session.format_1:
        levels = [f"{feedback.threshold_of(n):g} ({n})" for n in session.classes]
        yield (
            f"In self-paced use, sliding windows were classified about {feedback.rate:g} times a "
            f"second, their probabilities were smoothed exponentially (factor "
            f"{feedback.smoothing:g}), and a class was selected on reaching {', '.join(levels)}."
        )
        return
    if (threshold := session.summary["threshold"]) is None:
        yield "The participant's rest was not learnt, so no self-paced command could be given."
        return
    origin = f"first set for about {control.false_per_minute:g} false commands a minute"
    yield (
        f"In self-paced use, windows of {SHORT_WINDOW_S:g} s were read about {feedback.rate:g} "
        f"times a second and summed with a leak (a time constant of {MEMORY_S:g} s), in standard "
        "deviations of the rest that a calibration had learnt with the help of its cues, against "
        "a slowly tracked baseline. A command needed this evidence to stay over a threshold "
        f"({f'first set to {control.threshold:g}' if control.threshold else origin}; "
        f"{threshold:.2f} at the end) for {control.dwell:g} s, and the next one needed a release "
        f"and an interval of {control.shortest_interval:g} s. None was given during an artifact."
    )
    if session.live and settings.prompts and not settings.markers:
        yield f"Intentions were prompted between rests of {_span(control.prompt_rest)} s."
    if session.control:
        yield (
            "The cues after the calibration had no part in the commands. An intention counted as "
            f"carried out if the first command {_span(INTENDED_S)} s after its cue was its own, "
            "and any command outside those spans as false."
        )


def _scoring(session: Session) -> Iterator[str]:
    if (n_test := session.score.n_test) and not session.one_command:
        yield (
            f"Accuracy counts all {_count(n_test, 'test trial')}, including those flagged as "
            "artifacts; a trial without a decision counts as wrong. It was compared with the share "
            f"of the most frequent class ({session.score.chance:.0%}) by a one-sided exact "
            f"binomial test on the {session.score.n_independent} trials that did not overlap."
        )


def _span(window: Window) -> str:
    return f"{window[0]:g}\N{EN DASH}{window[1]:g}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
