"""The report of one session."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from bci_online.eeg import quality
from bci_online.errors import UserError
from bci_online.report import figures, gaze, physiology
from bci_online.report.methods import methods
from bci_online.report.page import render
from bci_online.report.sessions import Session
from bci_online.report.signals import Signals, read_signals
from bci_online.report.statistics import mean_and_error, performance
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
        result=performance(session.trials, session.classes),
        runs={
            run: performance([trial for trial in tests if trial.run == run], session.classes)
            for run in dict.fromkeys(trial.run for trial in tests)
        },
        trial_figure=tests and figures.trial_by_trial(tests, session.classes),
        selection_figure=session.selections
        and figures.selections(session.selections, session.classes),
        rejected=rejected,
        missing=missing,
        signals=signals,
        course_figure=signals and _probabilities(session, signals, tests),
        erd=signals and _erd(session, signals),
        eyes=signals and _eyes(session, signals),
        cap=signals and _cap(session, signals),
        methods=methods(session),
        physiology=physiology,
        gaze=gaze,
        quality=quality,
    )
    return page, missing


def _probabilities(session: Session, signals: Signals, tests: list[Trial]) -> str | None:
    times = np.arange(1 / signals.window_rate, signals.end_s + 1e-9, physiology.BIN_S)
    courses = {}
    for column, name in enumerate(session.classes, 1):
        tables = (signals.windows.get(trial.trial) for trial in tests if trial.label == name)
        courses[name] = np.array(
            [
                np.interp(times, table[:, 0], table[:, column], np.nan, np.nan)
                for table in tables
                if table is not None
            ]
        )
    if not (signals.reproduced and any(map(len, courses.values()))):
        return None
    return figures.probability_courses(times, courses, session.features.window[1])


def _erd(session: Session, signals: Signals) -> dict[str, Any] | None:
    pairs = zip(session.trials, signals.binned, strict=False)
    clean = [binned for trial, binned in pairs if binned and trial.status != "artifact"]
    if not clean:
        return None
    times, changes = physiology.log_change(clean)
    labels = np.array([trial.label for trial in clean])
    by_class = {name: changes[labels == name] for name in session.classes}
    alive = np.isfinite(changes[:, 0, :, 0]).mean(axis=0) > 0.5
    rows = {name: row for row, name in enumerate(signals.channels) if alive[row]}
    if not (sites := physiology.hand_sites(list(rows))):
        return None
    window = start, end = session.features.window
    scored = (times >= min(start, times[-1])) & (times <= end)
    means = {
        name: physiology.percent(mean_and_error(values[..., scored].mean(axis=-1))[0])
        for name, values in by_class.items()
        if len(values)
    }
    at_sites = [rows[name] for name in sites]
    courses = {name: values[:, :, at_sites] for name, values in by_class.items()}
    return {
        "sites": sites,
        "averaged": physiology.averaged(signals.channels),
        "courses": figures.erd_courses(times, courses, sites, window),
        "table": {name: values[:, at_sites].ravel().tolist() for name, values in means.items()},
        "maps": _maps(means, rows),
    }


def _maps(means: Mapping[str, np.ndarray], rows: Mapping[str, int]) -> str | None:
    known = np.isfinite(np.sum(list(means.values()), axis=(0, 1)))
    placed = figures.montage().ch_names
    mapped = {name: row for name, row in rows.items() if name in placed and known[row]}
    if len(mapped) < _FEWEST_MAPPED:
        return None
    picked = {name: values[:, list(mapped.values())] for name, values in means.items()}
    return figures.scalp_maps(picked, list(mapped))


def _eyes(session: Session, signals: Signals) -> dict[str, Any]:
    channels = physiology.eye_channels(signals.channels)
    trials = list(filter(None, signals.binned[: len(session.trials)]))
    rows = [signals.channels.index(name) for name in channels]
    checks = gaze.eye_check(trials, rows, session.features.window)
    return {
        "channels": channels,
        "decoded": [name for name in channels if name in session.summary["channels"]],
        "checks": checks,
        "predictive": any(check.p_value < gaze.THRESHOLD for check in checks.values()),
    }


def _cap(session: Session, signals: Signals) -> dict[str, Any] | None:
    checked, labels = signals.quality, session.summary["labels"]
    if not checked or (spectra := checked.spectra()) is None or len(labels) != len(spectra):
        return None
    shown = {name: labels.index(name) for name in signals.channels} or {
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
