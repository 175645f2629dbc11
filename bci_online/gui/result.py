"""The session's result, and the way to its report."""

import sys
from pathlib import Path

from PySide6.QtCore import QProcess, Qt
from PySide6.QtWidgets import QHeaderView, QWidget

from bci_online.gui.control import ControlCard, CurveCard
from bci_online.gui.days import DaysCard, sessions_of
from bci_online.gui.scores import ScoreCard, outcome
from bci_online.gui.widgets import Card, Table, button, column, label, open_outside, row, tell
from bci_online.session.events import Trial
from bci_online.session.messages import View


class ResultPage(QWidget):
    """The score, the earlier days, every trial, and the session's files."""

    def __init__(self) -> None:
        super().__init__()
        self.score, self.control, self.curve = ScoreCard(), ControlCard(), CurveCard()
        self.days = DaysCard()
        self.trials = Table("Trial", "Run", "Cue", "Decision", "Probability", "Outcome")
        self.trials.setAccessibleName("Trials")
        self.trials.setSelectionBehavior(Table.SelectionBehavior.SelectRows)
        self.trials.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Interactive)
        self.trials.horizontalHeader().setDefaultSectionSize(90)
        self.trials.horizontalHeader().setStretchLastSection(True)
        self._saved = label("", "heading", wrap=True)
        self._saved.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._verdict = label("", wrap=True)
        self.progress = label("", "muted", wrap=True)
        self.report = button("Open the &report", self._make_report, primary=True)
        self._browse = button(
            "&Open the folder", lambda: self._folder and open_outside(self._folder)
        )
        files = Card(self._saved, self._verdict, row(self.report, self._browse, (self.progress, 1)))
        self._trials_heading = label("", "heading")
        trials = Card(self._trials_heading, (self.trials, 1))
        scores = column((self.score, 1), self.control, (self.curve, 1))
        self.setLayout(row((scores, 2), (column(files, (self.days, 1), (trials, 1)), 3)))
        self._compared: object = None
        self._folder: Path | None = None
        self._listed: tuple[Trial, ...] = ()
        self._process = QProcess(self)
        self._process.finished.connect(self._open_report)

    def show_view(self, view: View) -> None:
        """Show the result."""
        self_paced, blind = view.settings.self_paced, view.settings.blind
        for card in (self.score, self.control):
            card.show_view(view)
        self.score.setVisible(not self_paced)
        self.control.setVisible(self_paced)
        self.curve.setVisible(bool(view.control and view.control.curve))
        if view.control:
            self.curve.show_score(view.control)
        if (view.folder, view.trials) != self._compared:
            self._compared = view.folder, view.trials
            self.days.show_sessions(sessions_of(view), view)
            self.progress.setText("Blinded: the report would name the arm." if blind else "")
        self._folder = view.folder
        self._saved.setText(f"Saved in {view.folder}" if view.folder else "Nothing was saved.")
        tell(self._verdict, view.verdict)
        self._browse.setEnabled(view.folder is not None)
        self.report.setEnabled(view.folder is not None and not blind)
        self._trials_heading.setText("Calibration trials" if self_paced else "Trials")
        for place in (3, 4):
            self.trials.setColumnHidden(place, self_paced or blind)
        # A prompt's fixed epoch is decided too, but that decision commands nothing.
        self._list(tuple(one for one in view.trials if not (self_paced and one.phase == "test")))

    def _list(self, trials: tuple[Trial, ...]) -> None:
        if trials != self._listed:
            self._listed = trials
            self.trials.setRowCount(len(trials))
            for line, trial in enumerate(trials):
                sure = f"{max(trial.probabilities):.0%}" if trial.probabilities else ""
                cells = (trial.trial, trial.run, trial.label, trial.prediction or "", sure)
                for place, cell in enumerate((*cells, outcome(trial))):
                    self.trials.put(line, place, str(cell))

    def _make_report(self) -> None:
        if self._folder and self._process.state() == QProcess.ProcessState.NotRunning:
            self.progress.setText("Making the report…")
            folder = str(self._folder.resolve())
            self._process.start(sys.executable, ["-m", "bci_online", "report", folder])

    def _open_report(self, status: int) -> None:
        report = Path(self._process.arguments()[-1]) / "report.html"
        if status:
            complaint = bytes(self._process.readAllStandardError().data()).decode(errors="replace")
            self.progress.setText(f"No report: {complaint.strip()[-400:]}")
        else:
            self.progress.setText(f"The report is {report.name} in that folder.")
            open_outside(report)
