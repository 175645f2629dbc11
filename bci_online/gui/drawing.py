"""The participant's screen: its colours, its text and its cues.

Lengths are in thousandths of the screen's shorter side, from its centre. Angles run clockwise from
the right.
"""

import functools
import math
from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen

from bci_online.eeg.markers import REST, usual_class
from bci_online.gui import style

BACKGROUND = "#14181d"
LIGHT = "#e8ebee"
SOFT = "#9aa3ae"
DIM = "#6d7784"
TRACK = "#2a313a"
GREEN = "#4cc9a0"
_USUAL_ANGLES = {"left": 180, "right": 0, "feet": 90, "tongue": 270}
_SMALLEST_TEXT = 12


def angles(classes: Sequence[str]) -> list[float]:
    """Return each class's direction: its usual one, or else the free one farthest from the rest."""
    usual = [_USUAL_ANGLES.get(usual_class(name)) for name in classes]
    if REST in classes and len(classes) == 2:  # rest to one side would suggest the other hand
        rest = 270 if 90 in usual else 90
        return [rest if name == REST else 360 - rest for name in classes]
    if REST in classes and 90 not in usual:
        usual[classes.index(REST)] = 90
    taken = [angle for angle in usual if angle is not None]
    if len(classes) > len(_USUAL_ANGLES) or len(set(taken)) < len(taken):
        return [(180 + 360 * index / len(classes)) % 360 for index in range(len(classes))]
    order = (270, 90, 180, 0) if 90 in taken else (180, 0, 270, 90)
    free = (angle for angle in order if angle not in taken)
    return [next(free) if angle is None else angle for angle in usual]


def towards(angle: float, length: float) -> QPointF:
    """Return the point at this angle and distance from the centre."""
    return QPointF(math.cos(math.radians(angle)), math.sin(math.radians(angle))) * length


def write(
    painter: QPainter,
    centre: QPointF,
    text: str,
    colour: str,
    size: int = 48,
    room: tuple[int, int] = (900, 130),
) -> None:
    """Centre plain text in this width and height, wrapped, and smaller if it must be."""
    font, flags = _fitted(text, size, room)
    box = QRectF(0, 0, *room)
    box.moveCenter(centre)
    painter.setFont(font)
    painter.setPen(colour)
    painter.drawText(box, flags, text)


@functools.lru_cache(maxsize=256)
def _fitted(text: str, largest: int, room: tuple[int, int]) -> tuple[QFont, int]:
    centred = Qt.AlignmentFlag.AlignCenter.value
    flags = centred | Qt.TextFlag.TextWordWrap.value
    for size in range(largest, _SMALLEST_TEXT, -2):
        needed = QFontMetricsF(style.font(size)).boundingRect(QRectF(0, 0, *room), flags, text)
        if needed.width() <= room[0] and needed.height() <= room[1]:
            return style.font(size), flags
    return style.font(_SMALLEST_TEXT), centred | Qt.TextFlag.TextWrapAnywhere.value


def paint_disc(painter: QPainter, centre: QPointF, radius: float, colour: str) -> None:
    """Paint a filled circle."""
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colour))
    painter.drawEllipse(centre, radius, radius)


def paint_ring(painter: QPainter, centre: QPointF, radius: float, colour: str, width: int) -> None:
    """Paint an open circle."""
    painter.setPen(QPen(QColor(colour), width))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawEllipse(centre, radius, radius)


def paint_cross(painter: QPainter) -> None:
    """Paint the fixation cross."""
    painter.fillRect(QRectF(-32, -4, 64, 8), LIGHT)
    painter.fillRect(QRectF(-4, -32, 8, 64), LIGHT)


def paint_sign(painter: QPainter, name: str, size: float = 1.0) -> bool:
    """Paint a class's central sign, if it has one: its usual arrow, or a ring for rest."""
    if name == REST:
        paint_ring(painter, QPointF(), 52 * size, LIGHT, round(16 * size))
    elif (angle := _USUAL_ANGLES.get(usual_class(name))) is not None:
        _paint_arrow(painter, angle, -80, 80, size)
    return name == REST or usual_class(name) in _USUAL_ANGLES


def paint_cue(
    painter: QPainter, name: str, word: str, classes: Sequence[str], lateral: bool
) -> None:
    """Paint a cue. ``word`` is what the participant calls its class."""
    below = QPointF(0, 160)
    if lateral and name in classes and name != REST:
        angle = _USUAL_ANGLES.get(usual_class(name), angles(classes)[classes.index(name)])
        _paint_arrow(painter, angle, 0, 360)
        below *= -1 if 0 < angle < 180 else 1
    elif not paint_sign(painter, name):
        write(painter, QPointF(), word, LIGHT, size=80, room=(900, 400))
        return
    if usual_class(name) not in ("left", "right"):  # the sign alone wouldn't say what to do
        write(painter, below, word, LIGHT)


def _paint_arrow(painter: QPainter, angle: float, tail: int, tip: int, size: float = 1.0) -> None:
    half = [(tail, 20), (tip - 75, 20), (tip - 75, 60), (tip, 0)]
    painter.save()
    painter.rotate(angle)
    painter.scale(size, size)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(LIGHT))
    painter.drawPolygon([QPointF(x, y) for x, y in half + [(x, -y) for x, y in half[::-1]]])
    painter.restore()
