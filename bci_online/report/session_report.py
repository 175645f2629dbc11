"""The report of one session."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from bci_online.calibration.rest import INTENDED_S, MEMORY_S
from bci_online.eeg import quality
from bci_online.eeg.chain import SHORT_WINDOW_S
from bci_online.errors import UserError
from bci_online.report import figures, gaze, physiology
from bci_online.report.methods import methods
from bci_online.report.page import render
from bci_online.report.sessions import Session
from bci_online.report.signals import Signals, read_signals
from bci_online.report.statistics import Moments, performance
from bci_online.report.survey import Survey
from bci_online.session.events import Trial

_FEWEST_MAPPED = 3


def session_report(session: Session) -> tuple[bytes, str | None]:
    """Return the page and, if it had to do without the recording, the reason."""
    try:
        signals, missing = read_signals(session), None
    except UserError as error:
        signals, missing = None, str(error)
    rejected = defaultdict(list)
    for trial in session.trials:
        if trial.status != "ok":
            rejected[trial.phase, trial.status].append(trial.trial)
    tests = [trial for trial in session.trials if trial.phase == "test"]
    page = render(
        "session.html",
        session=session,
        summary=session.summary,
        result=None if session.one_command else performance(session.trials, session.classes),
        runs={
            run: performance([trial for trial in tests if trial.run == run], session.classes)
            for run in dict.fromkeys(trial.run for trial in tests)
        },
        trial_figure=tests and figures.trial_by_trial(tests, session.classes),
        selection_figure=session.selections
        and figures.selections(session.selections, session.commands),
        control_figure=_control_curve(session),
        rejected=rejected,
        missing=missing,
        signals=signals,
        course_figure=signals and _evidence(session, signals, tests),
        erd=signals and _erd(session, signals.survey),
        cap=signals and _cap(session, signals),
        methods=methods(session),
        physiology=physiology,
        gaze=gaze,
        quality=quality,
        intended_s=INTENDED_S,
        short_window_s=SHORT_WINDOW_S,
        memory_s=MEMORY_S,
    )
    return page, missing


def _control_curve(session: Session) -> str | None:
    control = session.control
    if not (control and control.curve and control.n_intentions and control.rest_minutes):
        return None
    return figures.control_curve(control, len(session.commands))


def _evidence(session: Session, signals: Signals, tests: list[Trial]) -> str | None:
    times = np.arange(1 / signals.window_rate, signals.survey.end_s + 1e-9, physiology.BIN_S)
    courses = {}
    for column, name in enumerate(session.classes, 1):
        tables = (signals.windows.get(trial.trial) for trial in tests if trial.label == name)
        courses[name] = Moments(
            np.interp(times, table[:, 0], table[:, column], np.nan, np.nan)
            for table in tables
            if table is not None
        )
    if not (signals.reproduced and any(one.n for one in courses.values())):
        return None
    return figures.evidence_courses(times, courses, session.features.window[1])


def _erd(session: Session, survey: Survey) -> dict[str, Any] | None:
    rhythms, rows = survey.rhythms, survey.rhythms.rows()
    if not (sites := {name: rows[name] for name in physiology.hand_sites(list(rows))}):
        return None
    changes = {name: rhythms.changes.get(name, Moments()) for name in session.classes}
    means = {name: physiology.percent(rhythms.scored(name)) for name in changes if changes[name].n}
    r_squared = rhythms.r_squared()
    return {
        "sites": list(sites),
        "averaged": physiology.averaged(survey.channels),
        "courses": figures.erd_courses(rhythms.times, changes, sites, survey.window),
        "table": {
            k: values[:, list(sites.values())].ravel().tolist() for k, values in means.items()
        },
        "maps": _maps(means, rows),
        "r_squared": r_squared and figures.r_squared_maps({"": r_squared}),
    }


def _maps(means: Mapping[str, np.ndarray], rows: Mapping[str, int]) -> str | None:
    known = np.isfinite(np.sum(list(means.values()), axis=(0, 1)))
    placed = figures.montage().ch_names
    mapped = {name: row for name, row in rows.items() if name in placed and known[row]}
    if len(mapped) < _FEWEST_MAPPED:
        return None
    picked = {name: values[:, list(mapped.values())] for name, values in means.items()}
    return figures.scalp_maps(picked, list(mapped))


def _cap(session: Session, signals: Signals) -> dict[str, Any] | None:
    checked, labels = signals.quality, session.summary["labels"]
    if not checked or (spectra := checked.spectra()) is None or len(labels) != len(spectra):
        return None
    shown = {name: labels.index(name) for name in signals.survey.channels} or {
        f"channel {column + 1}": column for column in range(len(labels))
    }
    used = [shown[name] for name in session.summary["channels"] if name in shown]
    return {
        "n_channels": len(shown),
        "faults": {
            name: text for name, column in shown.items() if (text := checked.faults(column))
        },
        "figure": figures.spectra(spectra[used or list(shown.values())]),
    }
