"""The head from above, with each electrode's state."""

import math
from itertools import combinations
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from bci_online.eeg.channels import Site, site_of
from bci_online.gui import style
from bci_online.session.messages import View

_RING = 0.8  # the circle through Fpz, T7, Oz and T8


def position(site: Site) -> tuple[float, float]:
    """Return where a 10-5 site is drawn: x to the right and y to the nose, both within 1."""
    ahead = _RING - site.line / 10
    if not site.number:
        return 0.0, ahead
    side, steps = math.copysign(1, site.steps), abs(site.steps)
    if site.row in ("Fp", "O", "OI", "I") and steps <= 1:  # these lie along the ring, not across it
        angle = math.radians(18 * steps)
        return side * abs(ahead) * math.sin(angle), ahead * math.cos(angle)
    angle = math.radians(18 + 9 * min(site.line, 16))
    x, y = side * _RING * math.sin(angle), _RING * math.cos(angle)
    out = steps / 4
    return (x * out, y * out) if out > 1 else (x * out, ahead + (y - ahead) * out**2)


class _Electrode(NamedTuple):
    column: int
    name: str
    state: str
    used: bool
    dropped: bool


class HeadMap(QWidget):
    """Emits ``picked`` with the column of an electrode that is clicked."""

    picked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setMinimumSize(260, 260)
        self._electrodes: list[_Electrode] = []
        self._places: dict[str, tuple[float, float]] = {}
        self._spacing = 0.0

    def show_states(self, view: View, states: tuple[str, ...]) -> None:
        """Show the channels that are named after a site."""
        sites = {name: site_of(name) for name in view.labels}
        electrodes = [
            _Electrode(index, name, state, name in view.used, name in view.dropped)
            for index, (name, state) in enumerate(zip(view.labels, states, strict=True))
            if sites[name]
        ]
        if electrodes != self._electrodes:
            self._electrodes = electrodes
            self._places = {name: position(site) for name, site in sites.items() if site}
            gaps = sorted(math.dist(*pair) for pair in combinations(self._places.values(), 2))
            # The few closest pairs may touch, so that they don't shrink all the others.
            self._spacing = min([0.28, *gaps[len(self._places) // 5 :][:1]])
            self.update()

    def _radius(self) -> float:
        return min(self.width(), self.height()) / 2 / max(1.11, 1.02 + self._spacing / 2)

    def _point(self, x: float, y: float) -> QPointF:
        return QRectF(self.rect()).center() + QPointF(x, -y) * self._radius()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        distances = [
            ((self._point(*self._places[name]) - event.position()).manhattanLength(), index)
            for index, name, *_ in self._electrodes
        ]
        if distances:
            self.picked.emit(min(distances)[1])

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(style.LINE), 2))
            painter.drawEllipse(self._point(0, 0), self._radius(), self._radius())
            painter.drawPolyline([self._point(*xy) for xy in ((-0.1, 1), (0, 1.09), (0.1, 1))])
            painter.setPen(style.MUTED)
            painter.drawText(self._point(-1, 0.9), "left")
            painter.drawText(self._point(0.85, 0.9), "right")
            if not self._electrodes:
                text = "No channel is named after\na site such as C3."
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, text)
            # Those in trouble come last, so that they lie on top.
            for electrode in sorted(self._electrodes, key=lambda each: each.state != "good"):
                self._paint_electrode(painter, electrode)

    def _paint_electrode(self, painter: QPainter, electrode: _Electrode) -> None:
        _, name, state, used, dropped = electrode
        word, fill, ink = ("out", style.PAPER, style.MUTED) if dropped else style.STATES[state]
        size = self._spacing * self._radius()
        if state not in ("good", "") or dropped:
            size = max(size, 32)  # legible even in a dense cap
        box = QRectF(0, 0, size, size * 0.84)
        box.moveCenter(self._point(*self._places[name]))
        outline = Qt.PenStyle.DashLine if dropped else Qt.PenStyle.SolidLine
        painter.setPen(QPen(QColor(style.BLUE if used else style.EDGE), 2 if used else 1, outline))
        painter.setBrush(QColor(fill))
        painter.drawRoundedRect(box.adjusted(1, 0, -1, 0), size / 5, size / 5)
        if size >= 24:
            painter.setPen(ink)
            painter.setFont(style.font(min(14, size * 0.29)))
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, f"{name}\n{word if state else ''}")
