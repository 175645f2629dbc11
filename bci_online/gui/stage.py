"""What the participant sees: the Graz protocol and the feedback."""

import math
from collections.abc import Sequence

import pylsl
from PySide6.QtCore import QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from bci_online.eeg.markers import usual_class
from bci_online.gui import style
from bci_online.session.events import Feedback
from bci_online.session.messages import Painted, Scene, View
from bci_online.session.settings import Settings

BACKGROUND = "#14181d"
_LIGHT = "#e8ebee"
_DIM = "#6d7784"
_TRACK = "#2a313a"
_USUAL_ANGLES = {"left": 180, "right": 0, "feet": 90, "tongue": 270}  # clockwise from the right
_WORDS = {
    "idle": "Please wait",
    "paused": "Paused",
    "baseline": "Relax, and look at the cross",
}
# Lengths are in thousandths of the shorter side.
_BAR_START, _BAR_LENGTH, _BAR_WIDTH = 50, 350, 76


def angles(classes: Sequence[str]) -> list[float]:
    """Return each class's direction: its usual one, or else the free one farthest from the rest."""
    usual = [_USUAL_ANGLES.get(usual_class(name)) for name in classes]
    taken = [angle for angle in usual if angle is not None]
    if len(classes) > len(_USUAL_ANGLES) or len(set(taken)) < len(taken):
        return [(180 + 360 * index / len(classes)) % 360 for index in range(len(classes))]
    order = (270, 90, 180, 0) if 90 in taken else (180, 0, 270, 90)
    free = (angle for angle in order if angle not in taken)
    return [next(free) if angle is None else angle for angle in usual]


class Stage(QWidget):
    """Draws the current scene, and emits ``painted`` once a cue has reached the screen."""

    painted = Signal(Painted)

    def __init__(self) -> None:
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(240, 180)
        self.scene = Scene()
        self._settings = Settings()
        self._classes: tuple[str, ...] = ()
        self.feedback: Feedback | None = None
        self._selection: Feedback | None = None
        self._drawn_cue: int | None = None

    def show_view(self, view: View) -> None:
        """Take the classes and the display's settings."""
        if (view.settings, view.classes) != (self._settings, self._classes):
            self._settings, self._classes = view.settings, view.classes
            self.update()

    def show_scene(self, scene: Scene) -> None:
        """Paint a scene at once, so that nothing else comes between a cue and its time stamp."""
        self.scene, self.feedback, self._selection = scene, None, None
        self.repaint()
        self._report_cue()

    def show_feedback(self, feedback: Feedback) -> None:
        """Move the bars, if this is the time for feedback."""
        if self.scene.kind == "feedback":
            self.feedback = feedback
            self._selection = feedback if feedback.selection else self._selection
            side = min(self.width(), self.height())
            self.update((self.width() - side) // 2, (self.height() - side) // 2, side, side)

    def _report_cue(self) -> None:
        number, self._drawn_cue = self._drawn_cue, None
        if number is not None:
            self.painted.emit(Painted(number, pylsl.local_clock()))

    def paintEvent(self, event: QPaintEvent) -> None:
        kind, side = self.scene.kind, min(self.width(), self.height())
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), BACKGROUND)
            if self._settings.display.photodiode:
                patch = QRectF(0, self.height() - side / 10, side / 10, side / 10)
                painter.fillRect(patch, QColor("white" if kind == "cue" else "black"))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.translate(QRectF(self.rect()).center())
            painter.scale(side / 1000, side / 1000)
            if kind == "cue":
                self._paint_cue(painter, self.scene.label or "")
            elif kind == "feedback":
                self._paint_bars(painter)
            if kind in ("baseline", "cross", "ready", "imagine", "feedback"):
                painter.fillRect(QRectF(-32, -4, 64, 8), _LIGHT)
                painter.fillRect(QRectF(-4, -32, 8, 64), _LIGHT)
            if kind in _WORDS:
                _write(
                    painter, QPointF(0, 130 if kind == "baseline" else 0), _WORDS[kind], "#9aa3ae"
                )
        if kind == "cue":  # a window that was out of sight paints it later than show_scene
            self._drawn_cue = self.scene.number
            QTimer.singleShot(0, self, self._report_cue)

    def _paint_cue(self, painter: QPainter, name: str) -> None:
        lateral = self._settings.display.cue_position == "lateral"
        if name not in self._classes or not (lateral or usual_class(name) in _USUAL_ANGLES):
            _write(painter, QPointF(), name, _LIGHT, size=80)
            return
        angle = angles(self._classes)[self._classes.index(name)]
        tail, tip = (0, 360) if lateral else (-80, 80)
        half = [(tail, 20), (tip - 75, 20), (tip - 75, 60), (tip, 0)]
        painter.save()
        painter.rotate(angle)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(_LIGHT))
        painter.drawPolygon([QPointF(x, y) for x, y in half + [(x, -y) for x, y in half[::-1]]])
        painter.restore()
        if usual_class(name) not in ("left", "right"):  # an arrow alone wouldn't say what to do
            _write(painter, QPointF(0, -130 if lateral and angle < 180 else 130), name, _LIGHT)

    def _paint_bars(self, painter: QPainter) -> None:
        feedback, chosen, settings = self.feedback, self._selection, self._settings.feedback
        evidence = dict(zip(self._classes, feedback.evidence if feedback else (), strict=False))
        held = feedback is not None and feedback.held
        recent = feedback and chosen and (self.scene.label or feedback.time - chosen.time < 1)
        selected = chosen.selection if chosen and recent else None
        for name, angle in zip(self._classes, angles(self._classes), strict=True):
            colour = _DIM if held else style.YELLOW if name == selected else style.SKY
            threshold = settings.threshold_of(name)
            painter.save()
            painter.rotate(angle)
            painter.fillRect(self._bar(1), _TRACK)
            painter.fillRect(self._bar(evidence.get(name, 0)), colour)
            mark = self._bar(threshold).adjusted(0, -10, 0, 10)
            painter.setPen(QPen(QColor(_LIGHT), 14 if name == selected else 4))
            painter.drawLine(mark.topRight(), mark.bottomRight())
            painter.restore()
            x, y = math.cos(math.radians(angle)), math.sin(math.radians(angle))
            place = QPointF(250 * x, 100) if abs(y) < 0.1 else QPointF(x * 400, y * 445)
            cued = self.scene.label in (name, None)
            _write(painter, place, name, _LIGHT if cued else _DIM, width=300)
        if held:
            _write(painter, QPointF(-250, -110), "Hold still", style.ORANGE, width=400)

    def _bar(self, probability: float) -> QRectF:
        """A bar grows from chance to certainty."""
        chance = 1 / max(2, len(self._classes))
        length = _BAR_LENGTH * max(0, probability - chance) / (1 - chance)
        return QRectF(_BAR_START, -_BAR_WIDTH / 2, length, _BAR_WIDTH)


def _write(
    painter: QPainter, centre: QPointF, text: str, colour: str, size: int = 48, width: int = 960
) -> None:
    """Centre a line of text, smaller if it would be too wide."""
    painter.setFont(style.font(size))
    needed = max(width, painter.fontMetrics().horizontalAdvance(text))
    painter.setFont(style.font(size * width / needed))
    painter.setPen(colour)
    box = QRectF(-width, -size, 2 * width, 2 * size).translated(centre)
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)
