"""The session's results so far."""

from collections import Counter

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor

from bci_online.gui import style
from bci_online.gui.widgets import Card, Table, label, plot, row, tell
from bci_online.session.events import Trial
from bci_online.session.messages import View
from bci_online.session.scores import SIGNIFICANCE, Score

_SHOWN = {"hit": "hit", "miss": "miss", "timeout": "time-out"}


def outcome(trial: Trial) -> str:
    """Say in a few words what came of a trial. A blinded one has only what was shown."""
    if not trial.outcome:
        return _decision(trial)
    shown = f"{_SHOWN[trial.outcome]} after {trial.time_to_outcome_s or 0:.1f} s"
    if trial.probabilities:
        return f"{shown}; decision {_decision(trial)}"
    return shown if trial.status == "ok" else f"{shown}, flagged: {trial.status}"


def _decision(trial: Trial) -> str:
    if trial.phase == "calibration":
        return "calibration" if trial.status == "ok" else f"calibration, left out: {trial.status}"
    if trial.prediction is None:
        return f"no decision: {trial.status}"
    verdict = "correct" if trial.prediction == trial.label else "wrong"
    return verdict if trial.status == "ok" else f"{verdict}, flagged: {trial.status}"


def _shown(view: View) -> str | None:
    """Tally what the participant was shown, if that may differ from the decisions."""
    settings = view.settings
    if not settings.has_outcomes:
        return None
    counts = Counter(trial.outcome for trial in view.trials)
    tally = f"Hits: {counts['hit']}; misses: {counts['miss']}; time-outs: {counts['timeout']}"
    lines = [f"Sham feedback. {tally}" if settings.sham else tally]
    if settings.task == "targets":
        lines.append(f"Points: {view.points}; today's best block: {view.best_points}")
        if settings.targets.follow_performance and view.difficulty:
            lines.append(f"Difficulty: {view.difficulty:.1f}")
    return "\n".join(lines)


def _against_chance(score: Score) -> str:
    if score.p_value is None:
        return "No trial has been scored yet."
    chance = f"Chance is {score.chance:.0%}."
    if score.balanced_accuracy not in (None, score.accuracy):
        chance += f" Balanced accuracy: {score.balanced_accuracy:.0%}."
    if score.needed is None:
        return f"{chance} Too few trials yet to tell this from it."
    verdict = "Above" if score.n_correct >= score.needed else "Not above"
    return (
        f"{verdict} chance (p = {score.p_value:.2g}). {chance} Beating it at p < {SIGNIFICANCE} "
        f"takes {score.needed} of {score.n_test} ({score.needed / score.n_test:.0%})."
    )


class ScoreCard(Card):
    """Accuracy against chance, the confusion matrix, and each trial's probability."""

    def __init__(self) -> None:
        self.accuracy = label("", "figure")
        self.tally = label("", "heading")
        self.chance = label("", wrap=True)
        self.outcomes = label("", "heading", wrap=True)
        self._blind = label("Blinded: the score counts what was shown.", "muted", wrap=True)
        self._matrix = label("", "heading")
        self._method = label("", "muted", wrap=True)
        self.confusion = Table()
        self.confusion.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.confusion.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.confusion.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignCenter)
        self.confusion.verticalHeader().show()
        self.confusion.verticalHeader().setMaximumWidth(120)
        self._plot = plot("Trial (filled: correct; cross: wrong)", "P(cued class)")
        self._plot.setYRange(0, 1)
        self._plot.getAxis("left").setTickSpacing(0.5, 0.5)
        self._chance = self._plot.addLine(y=0.5, pen={"color": style.MUTED, "dash": [4, 4]})
        self._points = pg.ScatterPlotItem(pen=None, size=10)
        self._plot.addItem(self._points)
        super().__init__(
            self.outcomes,
            row(self.accuracy, self.tally, None),
            self.chance,
            self._blind,
            self._method,
            self._matrix,
            self.confusion,
            (self._plot, 1000),
            None,
        )
        self._shown: object = None

    def show_view(self, view: View) -> None:
        """Show the score."""
        score, settings = view.score, view.settings
        calibration = "an earlier one" if view.reused else view.calibration
        tell(self.outcomes, _shown(view))
        shown = (score, view.classes, settings, calibration, view.model_number)
        if shown == self._shown:
            return
        self._shown = shown
        self.accuracy.setText("Score" if score.accuracy is None else f"{score.accuracy:.0%}")
        self.tally.setText(f"{score.n_correct} of {score.n_test} correct" if score.n_test else "")
        tell(self.chance, None if settings.blind else _against_chance(score))
        tell(self._matrix, None if settings.blind else "Cues (rows) and decisions (columns)")
        self._blind.setVisible(settings.blind)
        for part in (self.confusion, self._plot):
            part.setVisible(not settings.blind)
        adaptive = "; adaptive recentering" if settings.adaptive else ""
        adaptive += f"; learning, now with model {view.model_number}" if settings.learn else ""
        self._method.setText(f"Model: {settings.model}; calibration: {calibration}{adaptive}")
        self._show_confusion(view)
        self._show_trials(view)

    def _show_confusion(self, view: View) -> None:
        table, size = self.confusion, len(view.classes)
        table.setRowCount(size)
        table.setColumnCount(size + 1)
        table.setVerticalHeaderLabels(view.classes)
        table.setHorizontalHeaderLabels([*view.classes, "none"])
        for line, counts in enumerate(view.score.confusion or [[0] * (size + 1)] * size):
            for place, count in enumerate(counts):
                cell = table.put(line, place, str(count))
                cell.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
                cell.setBackground(QColor(style.PALE if line == place else style.GROUND))
        header = table.horizontalHeader().sizeHint().height()
        table.setFixedHeight(header + table.verticalHeader().length())

    def _show_trials(self, view: View) -> None:
        decided = [each for each in view.trials if each.phase == "test" and each.probabilities]
        correct = [each.prediction == each.label for each in decided]
        self._chance.setValue(1 / max(2, len(view.classes)))
        self._points.setData(
            x=[each.trial for each in decided],
            y=[each.probabilities[view.classes.index(each.label)] for each in decided],
            symbol=["o" if hit else "x" for hit in correct],
            brush=[style.BLUE if hit else style.RED for hit in correct],
        )
        first = decided[0].trial if decided else 1
        self._plot.setXRange(first - 1, max([first + 9, *(each.trial + 1 for each in decided)]))
