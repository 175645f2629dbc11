"""The report of a study, and its tables. Each protocol is summarised on its own."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from bci_online.files.folder import csv_bytes
from bci_online.report import figures, progress
from bci_online.report.entries import entries_of, protocols_of, session_record, trial_records
from bci_online.report.measures import has_pyriemann
from bci_online.report.page import render
from bci_online.report.progress import Progress
from bci_online.report.sessions import Protocol
from bci_online.report.statistics import group
from bci_online.report.study import Study
from bci_online.session.scores import SIGNIFICANCE, score
from bci_online.session.settings import ANONYMOUS


def study_report(
    study: Study, stem: str, say: Callable[[str], None] = lambda _: None
) -> tuple[bytes, dict[str, bytes]]:
    """Return the page, and by file name the tables that belong beside it.

    ``say`` is told of each session whose recording must be read, which takes a while.
    """
    rows = []
    try:
        rows = list(entries_of(study, say))
    finally:  # a report that is cancelled goes on from there
        study.cache.save(whole=bool(rows))
    protocols = {
        protocol: Progress([row for row in rows if row.counted and row.protocol == number])
        for number, protocol in enumerate(protocols_of(study), 1)
    }
    tables = {
        f"{stem}-sessions.csv": _csv(map(session_record, rows)),
        f"{stem}-trials.csv": _csv(record for row in rows for record in trial_records(row)),
        f"{stem}-people.csv": _csv(
            record for one in protocols.values() for record in one.records()
        ),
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
        sections=[_section(protocol, one) for protocol, one in protocols.items()],
        tables=list(tables),
        stretch=progress.STRETCH,
        accuracy=progress.ACCURACY,
        significance=SIGNIFICANCE,
        has_pyriemann=has_pyriemann(),
    )
    return page, tables


def _section(protocol: Protocol, over_time: Progress) -> dict[str, Any]:
    scores = {
        person: score((trial for one in own for trial in one.session.trials), protocol.classes)
        for person, own in over_time.people.items()
    }
    chance = float(np.mean([one.chance or 0 for one in scores.values()]))
    statistics = group([one.n_correct / one.n_test for one in scores.values()], chance)
    return {
        "protocol": protocol,
        "statistics": statistics,
        "chance": chance,
        "n_sessions": sum(map(len, over_time.people.values())),
        "n_trials": sum(one.n_test for one in scores.values()),
        "n_above": sum(
            one.p_value is not None and one.p_value < SIGNIFICANCE for one in scores.values()
        ),
        "people": len(scores) > 1 and figures.people(scores, statistics.mean, chance),
        "progress": over_time,
        "comparisons": list(over_time.comparisons()),
        "curves": over_time.accuracy_figure(chance),
        "task_curves": over_time.figure(progress.OF_THE_TASK),
        "skill_curves": over_time.figure(progress.OF_THE_PERSON),
        "r_squared": over_time.r_squared_figure(),
    }


def _csv(records: Iterable[dict[str, Any]]) -> bytes:
    rows = list(records)
    return csv_bytes(list(rows[0]) if rows else (), (list(one.values()) for one in rows))
