"""A hand that closes, as one sees one's own palm."""

import math
from itertools import pairwise

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QPainterPath, QPen

from bci_online.gui.drawing import towards

# A right hand, from the little finger to the index: the knuckle, the length, the width, and the
# direction when open and when closed.
_FINGERS = (
    (QPointF(-88, -22), 165, 47, (-108, -99)),
    (QPointF(-35, -46), 208, 52, (-97, -94)),
    (QPointF(21, -56), 226, 54, (-88, -89)),
    (QPointF(76, -46), 204, 53, (-78, -84)),
)
# Each bone's share of the finger, and how far it leans towards the eye when open and when closed.
_BONES = ((0.45, (5, 68)), (0.31, (12, 165)), (0.24, (18, 215)))
_THUMB_BASE = QPointF(48, 118)
_THUMB = ((92, 78, (-36, -52)), (68, 60, (-48, -126)), (52, 55, (-40, -172)))  # length, width, way
_OUTLINE = 4


def paint_hand(painter: QPainter, closed: float, colour: str) -> None:
    """Paint a right hand about 600 high, from open (0) to a fist (1)."""
    closed **= 1.3  # the first bend shows most, so it would look shut too soon
    skin = QColor(colour)
    palm, crease = skin.darker(round(100 + 22 * closed)), skin.darker(round(100 + 75 * closed))
    fingers = [_finger(*finger, closed) for finger in _FINGERS]
    thumb = [_THUMB_BASE]
    for length, _, way in _THUMB:
        thumb.append(thumb[-1] + towards(_between(way, closed), length))

    fading = QLinearGradient(0, 170, 0, 290)
    fading.setColorAt(0, palm)
    fading.setColorAt(1, QColor(palm.red(), palm.green(), palm.blue(), 0))
    painter.fillPath(_palm(), fading)
    _stroke(painter, thumb[:2], _THUMB[0][1], palm)
    for joints, (_, _, width, _) in zip(fingers, _FINGERS, strict=True):
        _stroke(painter, joints[:2], width, palm)
    # What bends in front of the palm gains an outline, and catches more light.
    fronts = [(joints[1:], finger[2]) for joints, finger in zip(fingers, _FINGERS, strict=True)]
    for joints, width in [*fronts, (thumb[1:], _THUMB[1][1])]:
        _stroke(painter, joints, width + 2 * _OUTLINE * closed, crease)
        _stroke(painter, joints, width, skin)


def _between(ends: tuple[float, float], share: float) -> float:
    return ends[0] + share * (ends[1] - ends[0])


def _finger(
    knuckle: QPointF, length: float, _: float, way: tuple[float, float], closed: float
) -> list[QPointF]:
    """Return the joints. A bone that leans towards the eye looks shorter, and then turns back."""
    joints = [knuckle]
    for share, lean in _BONES:
        seen = length * share * math.cos(math.radians(_between(lean, closed)))
        joints.append(joints[-1] + towards(_between(way, closed), seen))
    return joints


def _palm() -> QPainterPath:
    path = QPainterPath(QPointF(-72, 290))
    path.cubicTo(-70, 240, -66, 205, -76, 178)
    path.cubicTo(-112, 130, -118, 50, -111, -24)
    path.cubicTo(-60, -72, 40, -84, 102, -48)
    path.cubicTo(104, 20, 120, 110, 76, 160)
    path.cubicTo(58, 190, 64, 240, 68, 290)
    return path


def _stroke(painter: QPainter, joints: list[QPointF], width: float, colour: QColor) -> None:
    painter.setPen(QPen(colour, width, c=Qt.PenCapStyle.RoundCap))
    for start, end in pairwise(joints):
        painter.drawLine(start, end)
