"""The report of a study, and its tables. Each protocol is summarised on its own."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from bci_online.files.folder import csv_bytes
from bci_online.report import figures
from bci_online.report.page import render
from bci_online.report.sessions import Protocol, Session
from bci_online.report.statistics import Performance, group, performance
from bci_online.report.study import Study
from bci_online.session.scores import SIGNIFICANCE, score
from bci_online.session.settings import ANONYMOUS

_BLOCK = 10  # test trials per point of the curve within a session


@dataclass(frozen=True)
class Entry:
    """A session. ``protocol`` numbers those with test trials, and ``repeats`` names a folder."""

    session: Session
    name: str
    result: Performance | None
    protocol: int | None
    repeats: str | None

    @property
    def counted(self) -> bool:
        """Whether it goes into its protocol's statistics."""
        return bool(self.result and not self.repeats)


def study_report(study: Study, stem: str) -> tuple[bytes, dict[str, bytes]]:
    """Return the page, and by file name the tables that belong beside it."""
    scored = dict.fromkeys(one.protocol for one in study.sessions if one.score.n_test)
    protocols = sorted(scored, key=lambda protocol: (protocol.simulated, protocol.trained_on))
    repeats = study.repeats(lambda one: one.score.n_test > 0 and one.protocol)
    rows = [
        Entry(
            session,
            study.name(session.folder),
            performance(session.trials, session.classes),
            protocols.index(session.protocol) + 1 if session.score.n_test else None,
            study.name(repeats[session].folder) if session in repeats else None,
        )
        for session in study.sessions
    ]
    tables = {
        f"{stem}-sessions.csv": _csv(list(map(_session_record, rows))),
        f"{stem}-trials.csv": _csv([record for row in rows for record in _trial_records(row)]),
    }
    reanalysed = study.repeats(lambda _: None)
    originals = [one for one in study.sessions if one not in reanalysed]
    real = [one for one in originals if not one.protocol.simulated]
    page = render(
        "study.html",
        study=study,
        title=study.folder.resolve().name,
        rows=rows,
        reanalysed=reanalysed,
        n_people=len({one.participant for one in real}),
        n_real=len(real),
        n_simulated=len(originals) - len(real),
        n_anonymous=sum(one.participant == ANONYMOUS for one in originals),
        groups=[
            _group(
                protocol, [row.session for row in rows if row.counted and row.protocol == number]
            )
            for number, protocol in enumerate(protocols, 1)
        ],
        tables=list(tables),
        block=_BLOCK,
    )
    return page, tables


def _group(protocol: Protocol, sessions: list[Session]) -> dict[str, Any]:
    people = defaultdict(list)
    for session in sessions:
        people[session.participant].append(session)
    scores = {
        person: score((trial for one in own for trial in one.trials), protocol.classes)
        for person, own in people.items()
    }
    chance = float(np.mean([one.chance or 0 for one in scores.values()]))
    statistics = group([one.n_correct / one.n_test for one in scores.values()], chance)
    panels = {
        "Session": {
            person: [one.score.n_correct / one.score.n_test for one in own]
            for person, own in people.items()
        },
        f"Block of {_BLOCK} test trials in a session": {
            person: _within_sessions(own) for person, own in people.items()
        },
    }
    panels = {name: curves for name, curves in panels.items() if max(map(len, curves.values())) > 1}
    return {
        "protocol": protocol,
        "statistics": statistics,
        "chance": chance,
        "n_sessions": len(sessions),
        "n_trials": sum(one.n_test for one in scores.values()),
        "n_above": sum(
            one.p_value is not None and one.p_value < SIGNIFICANCE for one in scores.values()
        ),
        "people": figures.people(scores, statistics.mean, chance),
        "curves": panels and figures.learning_curves(panels, chance),
    }


def _within_sessions(sessions: list[Session]) -> list[float]:
    """Return the accuracy of each whole block, over the sessions that reached it."""
    blocks: defaultdict[int, list[bool]] = defaultdict(list)
    for session in sessions:
        hits = [one.prediction == one.label for one in session.trials if one.phase == "test"]
        for number in range(len(hits) // _BLOCK):
            blocks[number] += hits[number * _BLOCK : (number + 1) * _BLOCK]
    return [float(np.mean(hits)) for hits in blocks.values()]


def _identity(row: Entry) -> dict[str, Any]:
    return {
        "participant": row.session.participant,
        "session": row.name,
        "protocol": row.protocol,
        "counted": row.counted,
        "simulated": row.session.protocol.simulated,
        "trained_on_this_data": row.session.protocol.trained_on,
    }


def _session_record(row: Entry) -> dict[str, Any]:
    session, result = row.session, row.result
    protocol, summary, tally = session.protocol, session.summary, session.score
    tests = [trial for trial in session.trials if trial.phase == "test"]
    return _identity(row) | {
        "same_recording_as": row.repeats,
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
        "accuracy": tally.accuracy,
        "ci_low": result and result.interval[0],
        "ci_high": result and result.interval[1],
        "balanced_accuracy": tally.balanced_accuracy,
        "chance": tally.chance,
        "n_independent": tally.n_independent,
        "p_value": tally.p_value,
        "kappa": result and result.kappa,
        "bits_per_minute": result and result.bits_per_minute,
        "n_selections": len(session.selections) if session.settings.self_paced else None,
        "drift": summary.get("drift"),
        "gaps": summary["gaps"],
    }


def _trial_records(row: Entry) -> list[dict[str, Any]]:
    columns = ("run", "trial", "onset_s", "phase", "label", "prediction", "status", "model")
    return [
        _identity(row)
        | {name: getattr(trial, name) for name in columns}
        | {
            "correct": trial.prediction == trial.label if trial.phase == "test" else None,
            "p_cued": dict(zip(row.session.classes, trial.probabilities, strict=False)).get(
                trial.label
            ),
        }
        for trial in row.session.trials
    ]


def _csv(records: list[dict[str, Any]]) -> bytes:
    return csv_bytes(list(records[0]) if records else (), (list(one.values()) for one in records))
