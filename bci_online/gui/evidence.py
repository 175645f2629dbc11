"""Self-paced evidence against its threshold, which the operator can move."""

from collections import deque

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QDoubleSpinBox

from bci_online.eeg.markers import REST
from bci_online.gui import style
from bci_online.gui.widgets import Card, Send, captioned, label, plot, row
from bci_online.session.commands import SetThreshold
from bci_online.session.events import Feedback
from bci_online.session.messages import View

_SECONDS = 20
_LINES = (("blue", style.BLUE), ("orange", style.ORANGE), ("green", "#009e73"), ("pink", "#cc79a7"))


class EvidenceCard(Card):
    """The last seconds of each command's evidence. A line breaks where it was held."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self.threshold = QDoubleSpinBox(minimum=0.1, maximum=20, singleStep=0.1)
        self.threshold.setKeyboardTracking(False)  # or typing 0.9 would pass through 0
        self.threshold.valueChanged.connect(lambda value: send(SetThreshold(value)))
        self._legend = label("", "muted", wrap=True)
        self._plot = plot("Seconds ago", "Evidence (SD of rest)")
        self._plot.setXRange(_SECONDS, 0, padding=0.02)
        self._plot.invertX()
        self.line = self._plot.addLine(y=1, pen={"color": style.INK, "width": 2})
        self.line.sigPositionChangeFinished.connect(self._dragged)
        self.curves: dict[int, pg.PlotCurveItem] = {}  # by the class's number
        self.commands = pg.ScatterPlotItem(pen=style.INK, brush=style.YELLOW, size=12, symbol="d")
        self.commands.setZValue(1)
        self._plot.addItem(self.commands)
        heading = row(label("Evidence", "heading"), None, captioned("T&hreshold", self.threshold))
        super().__init__(heading, (self._plot, 1), self._legend)
        self._recent: deque[Feedback] = deque()
        self._classes: tuple[str, ...] = ()
        self._in_force: float | None = None
        self._top = 0.0

    def show_view(self, view: View) -> None:
        """Follow the classes and the threshold that is in force."""
        self.threshold.setEnabled(view.position is None)
        self.line.setMovable(view.position is None)
        if view.classes != self._classes:
            self._add_curves(view.classes)
        if view.threshold is None:
            self._recent.clear()
        elif view.threshold != self._in_force:  # otherwise it would undo what is being typed
            self.threshold.blockSignals(True)
            self.threshold.setValue(view.threshold)
            self.threshold.blockSignals(False)
            self.line.setValue(view.threshold)
            self._rescale()
        self._in_force = view.threshold

    def show_feedback(self, feedback: Feedback) -> None:
        """Add a window."""
        recent = self._recent
        if recent and not 0 < feedback.time - recent[-1].time < 1:  # a pause, or a replay's jump
            recent.clear()
        recent.append(feedback)
        while feedback.time - recent[0].time > _SECONDS:
            recent.popleft()
        if not self.isVisible() or len(feedback.evidence) != len(self._classes):
            return
        ago = np.array([feedback.time - each.time for each in recent])
        evidence = np.array([each.evidence for each in recent])
        evidence[[each.held for each in recent]] = np.nan
        for number, curve in self.curves.items():
            curve.setData(ago, evidence[:, number], connect="finite")
        chosen = [each for each in recent if each.selection]
        self.commands.setData(
            [feedback.time - each.time for each in chosen],
            [each.evidence[self._classes.index(each.selection or "")] for each in chosen],
        )
        self._rescale()

    def _rescale(self) -> None:
        highest = max((max(each.evidence) for each in self._recent), default=0)
        # Whole steps keep the axis from jumping with each window.
        top = 2 * np.ceil(max(1.5 * self.threshold.value(), highest, 3) / 2)
        if top != self._top and not self.line.moving:
            self._top = top
            self._plot.setYRange(-top / 2, top)

    def _dragged(self) -> None:
        self.threshold.setValue(self.line.value())
        self.line.setValue(self.threshold.value())

    def _add_curves(self, classes: tuple[str, ...]) -> None:
        for curve in self.curves.values():
            self._plot.removeItem(curve)
        self._classes, self.curves, names = classes, {}, []
        self._recent.clear()
        for place, name in enumerate(name for name in classes if name != REST):
            word, colour = _LINES[place % len(_LINES)]
            curve = pg.PlotCurveItem(pen={"color": colour, "width": 2})
            self._plot.addItem(curve)
            self.curves[classes.index(name)] = curve
            names.append(f"{name}: {word}")
        self._legend.setText("; ".join([*names, "diamond: a command"]))
