"""A study's sessions as its report counts them, and the rows of its tables."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from bci_online.calibration.rest import INTENDED_S
from bci_online.report.measures import Measures, final_model, measures_of
from bci_online.report.physiology import RHYTHMS
from bci_online.report.sessions import Protocol, Session
from bci_online.report.statistics import Performance, performance
from bci_online.report.study import Study

_CONTROL = (
    *("n_intentions", "carried_out", "n_false", "rest_minutes", "false_per_minute"),
    *("time_to_command_s", "blind_guessing"),
)


@dataclass(frozen=True)
class Entry:
    """A session in a study.

    Attributes
    ----------
    protocol
        The protocol's number, if it has test trials.
    repeats
        The folder that stands for the same recording.
    number
        Its place among the person's sessions of the protocol, from 1, if it is counted.
    unmeasured
        Why its recording gave no measures.
    """

    session: Session
    name: str
    result: Performance | None
    protocol: int | None
    repeats: str | None
    number: int | None
    measures: Measures
    unmeasured: str | None

    @property
    def counted(self) -> bool:
        """Whether it goes into its protocol's statistics."""
        return self.number is not None


def protocols_of(study: Study) -> list[Protocol]:
    """Return those with test trials, the real ones first."""
    scored = dict.fromkeys(one.protocol.pooled for one in study.sessions if one.score.n_test)
    return sorted(scored, key=lambda protocol: (protocol.simulated, protocol.trained_on))


def entries_of(study: Study, say: Callable[[str], None]) -> Iterator[Entry]:
    """Yield each session, and say which ones are being measured."""
    protocols = protocols_of(study)
    repeats = study.repeats(lambda one: one.score.n_test > 0 and one.protocol.pooled)
    days: defaultdict[tuple[str, Protocol], list[Session]] = defaultdict(list)
    numbers, frozen = {}, {}
    for session in study.sessions:
        if session.score.n_test and session not in repeats:
            own = days[session.participant, session.protocol.pooled]
            frozen[session] = final_model(own[0]) if own else None
            own.append(session)
            numbers[session] = len(own)
    found = measures_of(frozen, study.cache, lambda one: say(f"Measuring {study.name(one.folder)}"))
    for session in study.sessions:
        measures = found.get(session)
        yield Entry(
            session,
            study.name(session.folder),
            None if session.one_command else performance(session.trials, session.classes),
            protocols.index(session.protocol.pooled) + 1 if session.score.n_test else None,
            study.name(repeats[session].folder) if session in repeats else None,
            numbers.get(session),
            measures if isinstance(measures, Measures) else Measures(),
            measures if isinstance(measures, str) else None,
        )


def _identity(entry: Entry) -> dict[str, Any]:
    session = entry.session
    return {
        "participant": session.participant,
        "session": entry.name,
        "protocol": entry.protocol,
        "counted": entry.counted,
        "simulated": session.protocol.simulated,
        "trained_on_this_data": session.protocol.trained_on,
    }


def _arm(entry: Entry) -> dict[str, Any]:
    settings = entry.session.settings
    arm = {"group": settings.group, "sham": settings.sham, "task": settings.task_name}
    return {"session_number": entry.number} | arm


def session_record(entry: Entry) -> dict[str, Any]:
    """Return a session's row."""
    session, result, measures = entry.session, entry.result, entry.measures
    protocol, summary, tally = session.protocol, session.summary, session.score
    tests, outcomes = [trial for trial in session.trials if trial.phase == "test"], session.outcomes
    return _identity(entry) | {
        "same_recording_as": entry.repeats,
        "kind": summary["kind"],
        "started": summary["started"],
        "complete": summary["complete"] and not session.rebuilt,
        "classes": "|".join(protocol.classes),
        "decoder": protocol.decoder,
        "model_hash": summary["model_hash"],
        "calibration": protocol.calibration,
        "calibration_trials": protocol.slice_size,
        "reused_calibration": protocol.reused or "none",
        "adaptive": protocol.adaptive,
        "learn": protocol.learns,
        "n_channels": len(summary["channels"]),
        "n_test": tally.n_test,
        "n_correct": tally.n_correct,
        "n_artifact": sum(trial.status == "artifact" for trial in tests),
        "n_undecided": sum(not trial.prediction for trial in tests),
        "accuracy": result and tally.accuracy,
        "ci_low": result and result.interval[0],
        "ci_high": result and result.interval[1],
        "balanced_accuracy": tally.balanced_accuracy,
        "chance": tally.chance,
        "n_independent": tally.n_independent,
        "p_value": result and tally.p_value,
        "kappa": result and result.kappa,
        "bits_per_minute": result and result.bits_per_minute,
        "n_selections": len(session.selections) if session.settings.self_paced else None,
        "drift": summary.get("drift"),
        "gaps": summary["gaps"],
        **_arm(entry),
        **{f"n_{one}": outcomes[one] if outcomes else None for one in ("hit", "miss", "timeout")},
        "hit_rate": session.hit_rate,
        "time_to_hit_s": session.time_to_hit_s,
        "points": session.points,
        **{name: session.control and getattr(session.control, name) for name in _CONTROL},
        "distinctiveness": measures.distinctiveness,
        **{f"erd_{name}": measures.erd.get(name) for name in RHYTHMS},
        **{f"lateralisation_{name}": measures.lateralisation.get(name) for name in RHYTHMS},
        "frozen_accuracy": measures.frozen_accuracy,
    }


def trial_records(entry: Entry) -> Iterator[dict[str, Any]]:
    """Yield a row for each of a session's cues."""
    columns = ("run", "trial", "onset_s", "phase", "label", "prediction", "status", "model")
    session, identity, arm = entry.session, _identity(entry), _arm(entry)
    commands = _first_commands(session)
    for trial in session.trials:
        test = trial.phase == "test"
        command, seconds = commands.get(trial.trial) or (None, None)
        yield identity | {
            **{name: getattr(trial, name) for name in columns},
            "correct": trial.prediction == trial.label if test else None,
            "p_cued": dict(zip(session.classes, trial.probabilities, strict=False)).get(
                trial.label
            ),
            **arm,
            "outcome": trial.outcome,
            "time_to_outcome_s": trial.time_to_outcome_s,
            "command": command,
            "carried_out": command == trial.label if trial.trial in commands else None,
            "time_to_command_s": seconds,
        }


def _first_commands(session: Session) -> dict[int, tuple[str, float] | None]:
    """Return, by scored prompt, any command that `control_score` judged it by, and its time."""
    if not session.control:
        return {}
    cued = [one for one in session.trials if one.phase == "test" and one.label in session.commands]
    cued = [one for one in cued if one.trial not in session.control.cut_short]
    commands: dict[int, tuple[str, float] | None] = dict.fromkeys(one.trial for one in cued)
    for trial, following in pairwise([*cued, None]):
        assert trial
        start, end = INTENDED_S
        if following and following.run == trial.run:
            end = min(end, following.onset_s - trial.onset_s + start)
        for time, name, run in session.selections:
            if run == trial.run and start <= time - trial.onset_s <= end:
                commands[trial.trial] = name, round(time - trial.onset_s, 4)
                break
    return commands
