"""A run under way: the signal, what the participant sees, the progress and the score."""

from PySide6.QtWidgets import QProgressBar, QWidget

from bci_online.gui.control import ControlCard
from bci_online.gui.evidence import EvidenceCard
from bci_online.gui.recent import RecentSignal
from bci_online.gui.scores import ScoreCard, outcome
from bci_online.gui.stage import Stage
from bci_online.gui.traces import TracesCard
from bci_online.gui.widgets import Card, Send, column, label, row, tell
from bci_online.session.events import Feedback
from bci_online.session.messages import View


def _heading(view: View) -> str:
    if view.step == "calibration":
        return "Calibration"
    return "Self-paced feedback" if view.settings.self_paced else f"Feedback, run {view.run}"


def _last_trial(view: View) -> str:
    if not view.trials:
        return "No trial yet"
    trial = view.trials[-1]
    decided = f", decided {trial.prediction}" if trial.probabilities else ""
    return f"Trial {trial.trial}: cued {trial.label}{decided} ({outcome(trial)})"


class RunPage(QWidget):
    """The page of the calibration and feedback steps."""

    def __init__(self, signal: RecentSignal, send: Send) -> None:
        super().__init__()
        self.traces = TracesCard(signal, all_channels=False)
        self.stage = Stage()
        self.score = ScoreCard()
        self.evidence, self.control = EvidenceCard(send), ControlCard()
        self._heading = label("", "heading")
        self.progress = QProgressBar(format="%v of %m trials")
        self.decision = label("", "heading", wrap=True)
        self._probabilities = label("", wrap=True)
        self.verdict = label("", wrap=True)
        self.poor_verdict = label("", "caution", wrap=True)
        self.drift = label("", "muted", wrap=True)
        self.large_drift = label("", "caution", wrap=True)
        middle = Card(
            row(self._heading, (self.progress, 1)),
            (self.stage, 1),
            self.decision,
            self._probabilities,
        )
        self._calibration = Card(self.verdict, self.poor_verdict, self.drift, self.large_drift)
        left = column((self.traces, 1), self._calibration)
        right = column((self.score, 1), (self.evidence, 1), self.control)
        self.setLayout(row((left, 9), (middle, 10), (right, 7)))
        self._self_paced = False

    def show_feedback(self, feedback: Feedback) -> None:
        """Show self-paced evidence. A cued trial's is on the stage."""
        if self._self_paced:
            self.evidence.show_feedback(feedback)

    def show_view(self, view: View) -> None:
        """Show the run."""
        self.traces.show_view(view)
        self.score.show_view(view)
        self._heading.setText(_heading(view) + (" (paused)" if view.paused else ""))
        done, due = view.progress
        self.progress.setVisible(due > 0)
        self.progress.setRange(0, max(1, done, due))
        self.progress.setValue(done)
        self._self_paced = view.settings.self_paced
        self.score.setVisible(not self._self_paced)
        self.evidence.setVisible(self._self_paced and view.threshold is not None)
        self.control.setVisible(self._self_paced)
        for card in (self.evidence, self.control):
            card.show_view(view)
        cued = view.step == "calibration" or not self._self_paced
        tell(self.decision, _last_trial(view) if cued else None)
        latest = zip(
            view.classes, view.trials[-1].probabilities if view.trials else (), strict=False
        )
        self._probabilities.setText("     ".join(f"{name} {p:.0%}" for name, p in latest))
        self._probabilities.setVisible(cued)
        tell(self.verdict, view.verdict if view.calibration_good else None)
        tell(self.poor_verdict, None if view.calibration_good else view.verdict)
        drift = None if view.drift is None else f"Drift from the calibration: {view.drift:.2f}"
        large = view.drift is not None and view.drift > 1
        tell(self.drift, f"{drift} (fine up to 1)" if drift and not large else None)
        tell(self.large_drift, f"{drift}. Check the cap, then recalibrate." if large else None)
        self._calibration.setVisible(bool(view.verdict or drift))
