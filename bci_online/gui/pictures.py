"""The three pictures of feedback: bars, a cursor among targets, and hands.

Each painter returns the area that the next frame may change.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainter, QTransform

from bci_online.eeg.markers import REST, usual_class
from bci_online.gui import style
from bci_online.gui.drawing import (
    DIM,
    GREEN,
    LIGHT,
    SOFT,
    TRACK,
    angles,
    paint_cross,
    paint_disc,
    paint_ring,
    paint_sign,
    towards,
    write,
)
from bci_online.gui.hand import paint_hand
from bci_online.session.settings import Settings

_BAR_START, _BAR_LENGTH, _BAR_WIDTH = 60, 330, 76
_THRESHOLD_AT = 0.6  # of a bar's length
_REACH, _TARGET_RADIUS, _CURSOR_RADIUS = 330, 62, 28
_NEAR = 120  # the cursor stays this close from one frame to the next


@dataclass(frozen=True)
class Frame:
    """One moment of feedback. ``levels`` are each class's, with 1 at its threshold or target."""

    settings: Settings
    levels: Mapping[str, float]
    cued: str | None = None
    selected: str | None = None
    held: bool = False
    outcome: str | None = None

    def word(self, name: str) -> str:
        """Return what the participant calls a class."""
        return self.settings.words.classes.get(name, name)

    def directions(self) -> dict[str, float]:
        """Return the angle of each class that is drawn. Self-paced, rest is no command."""
        every = zip(self.levels, angles(list(self.levels)), strict=True)
        return {name: way for name, way in every if name != REST or not self.settings.self_paced}

    def colour(self, name: str | None) -> str:
        """Return the colour of what moves with a class's evidence."""
        if self.outcome:
            return GREEN if self.outcome == "hit" else SOFT
        return DIM if self.held else style.YELLOW if name and name == self.selected else style.SKY


def paint_bars(painter: QPainter, frame: Frame) -> QRectF:
    """Paint a bar for each class, with a mark at its threshold."""
    area = QRectF()
    for name, angle in frame.directions().items():
        painter.save()
        painter.rotate(angle)
        filled = min(max(_THRESHOLD_AT * frame.levels[name], 0), 1)
        painter.fillRect(_bar(1), TRACK)
        painter.fillRect(_bar(filled), frame.colour(name))
        thickness = 14 if name == frame.selected else 4
        mark = QRectF(0, 0, thickness, _BAR_WIDTH + 20)
        mark.moveCenter(QPointF(_bar(_THRESHOLD_AT).right(), 0))
        painter.fillRect(mark, LIGHT)
        painter.restore()
        area |= QTransform().rotate(angle).mapRect(_bar(1).adjusted(-2, -12, 2, 12))
        _name(painter, frame, name, angle, _BAR_START + _BAR_LENGTH / 2)
    # A prompt stays for as long as it holds, since the bars are there at rest too.
    prompt = frame.cued if frame.settings.self_paced else None
    if not (prompt and paint_sign(painter, prompt, size=0.6)):
        paint_cross(painter)
    return area


def _bar(share: float) -> QRectF:
    return QRectF(_BAR_START, -_BAR_WIDTH / 2, _BAR_LENGTH * share, _BAR_WIDTH)


def _name(painter: QPainter, frame: Frame, name: str, angle: float, distance: float) -> None:
    """Write a class's name below a level direction, and at the end of any other."""
    level = angle % 180 == 0
    place = towards(angle, distance) + QPointF(0, 120) if level else towards(angle, 445)
    colour = LIGHT if name == frame.cued else DIM
    write(painter, place, frame.word(name), colour, size=42, room=(300, 96))


def paint_targets(painter: QPainter, frame: Frame) -> QRectF:
    """Paint a target for each class, the cued one lit, and the cursor."""
    paint_disc(painter, QPointF(), 7, TRACK)
    for name, angle in frame.directions().items():
        centre, cued = towards(angle, _REACH), name == frame.cued
        if cued:
            hit = frame.outcome == "hit"
            paint_disc(painter, centre, _TARGET_RADIUS, "#1d4a3f" if hit else TRACK)
            paint_ring(painter, centre, _TARGET_RADIUS, GREEN if hit else LIGHT, 9)
        else:
            paint_ring(painter, centre, _TARGET_RADIUS, TRACK, 5)
        _name(painter, frame, name, angle, _REACH)
    paint_disc(painter, cursor := _cursor(frame), _CURSOR_RADIUS, frame.colour(None))
    return QRectF(cursor, cursor).adjusted(-_NEAR, -_NEAR, _NEAR, _NEAR)


def _cursor(frame: Frame) -> QPointF:
    """Return the cursor's place: as far out as the leading class, and drawn aside by its rivals."""
    ahead = {name: min(max(level, 0), 1) for name, level in frame.levels.items()}
    pulls = {name: level**4 for name, level in ahead.items()}
    if not (total := sum(pulls.values())):
        return QPointF()
    reach = _REACH * max(ahead.values())
    ways = (towards(way, reach * pulls[name] / total) for name, way in frame.directions().items())
    return sum(ways, QPointF())


def paint_hands(painter: QPainter, frame: Frame) -> QRectF:
    """Paint the cued class's hand. Self-paced or at rest, paint one for each movement."""
    movements = [name for name in frame.levels if name != REST]
    if frame.cued in movements and not frame.settings.self_paced:
        movements = [frame.cued]
    movements.sort(key=lambda name: usual_class(name) != "left")
    size = min(1, 1.7 / max(1, len(movements)))
    for place, name in enumerate(movements):
        across = 480 * size * (place - (len(movements) - 1) / 2)
        painter.save()
        painter.translate(across, 0)
        painter.scale(-size if usual_class(name) == "left" else size, size)
        paint_hand(painter, min(max(frame.levels[name], 0), 1), frame.colour(name))
        painter.restore()
        if name == frame.cued:
            write(painter, QPointF(across, 340), frame.word(name), LIGHT, room=(440, 96))
    if frame.cued == REST:
        write(painter, QPointF(0, 340), frame.word(REST), LIGHT, room=(440, 96))
    width = size * (480 * len(movements) + 80)
    return QRectF(-width / 2, -320 * size, width, 615 * size)
