"""What the participant sees: cues, feedback, outcomes, and the study's words."""

import math

import pylsl
from PySide6.QtCore import QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from bci_online.eeg.markers import REST
from bci_online.gui import style
from bci_online.gui.drawing import (
    BACKGROUND,
    DIM,
    GREEN,
    LIGHT,
    SOFT,
    paint_cross,
    paint_cue,
    write,
)
from bci_online.gui.glide import Glide
from bci_online.gui.pictures import Frame, paint_bars, paint_hands, paint_targets
from bci_online.session.events import Feedback
from bci_online.session.messages import Painted, Scene, View
from bci_online.session.settings import Settings
from bci_online.session.state import State

_GLIDE_STEPS = 1.5  # of the feedback's, so that a late one doesn't bring the motion to a halt
_SETTLE_S = 0.2  # for the cursor to come to rest in its target
_STALE_S = 0.3  # the engine hears of a cue after the screen, and until then tells the last trial
_COMMAND_SHOWN_S = 1.0


class Stage(QWidget):
    """Draws the current scene, and emits ``painted`` once a cue has reached the screen.

    Attributes
    ----------
    earlier_best : int
        The most points of a block on an earlier day.
    """

    painted = Signal(Painted)

    def __init__(self) -> None:
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(240, 180)
        self.scene = Scene()
        self.feedback: Feedback | None = None
        self.earlier_best = 0
        self._view = View(Settings())
        self._shown: object = None
        self._cued: str | None = None
        self._test_trial = False
        self._stale_until = -math.inf
        self._selection: Feedback | None = None
        self._drawn_cue: int | None = None
        self._glide = Glide(0)
        self._moving_area = self.rect()  # most of a frame's cost is in its pixels
        self._frames = QTimer(self, timerType=Qt.TimerType.PreciseTimer)
        self._frames.timeout.connect(self._next_frame)

    def show_view(self, view: View) -> None:
        """Take the classes, the settings and the points."""
        before, self._view = self._view, view
        if view.classes != before.classes or view.step in ("setup", "opening"):
            self._forget()
        if view.settings.markers and view.position is None and view.paused != before.paused:
            self.show_scene(Scene("paused" if view.paused else "idle"))  # no task of ours says so
        shown = (view.settings, view.classes, view.step, view.state, view.points, self._best())
        if shown != self._shown:
            self._shown = shown
            self.update()

    def show_scene(self, scene: Scene) -> None:
        """Paint a scene at once, so that nothing else comes between a cue and its time stamp."""
        view, now = self._view, pylsl.local_clock()
        self.scene = scene
        if scene.label or scene.kind != "outcome":
            self._cued = scene.label
        if scene.kind == "cue":
            self._test_trial = not (view.calibration_due or view.settings.records_only)
        if scene.kind == "cue" and not view.settings.self_paced:
            self._forget()
            self._stale_until = now + _STALE_S if view.position is None else -math.inf
        elif scene.kind in ("idle", "paused", "baseline", "cross"):
            self._forget()
        elif scene.outcome in ("hit", "miss") and view.settings.task == "targets":
            self._settle(scene.outcome, now)
        self.repaint()
        self._report_cue()

    def show_feedback(self, feedback: Feedback) -> None:
        """Follow the evidence, in sight or not, so that a picture appears with it already there."""
        stale = self.scene.kind == "cue" and feedback.time < self._stale_until
        if stale or self.scene.kind == "outcome" or len(feedback.levels) != len(self._view.classes):
            return
        if self._shows_feedback() and feedback.held != bool(self.feedback and self.feedback.held):
            self.update()
        self.feedback = feedback
        self._selection = feedback if feedback.selection else self._selection
        seconds = _GLIDE_STEPS / self._view.settings.feedback.rate
        self._glide.aim(feedback.levels, pylsl.local_clock(), seconds)
        self._animate()

    def frame(self) -> Frame:
        """Return the feedback as it stands at this moment."""
        view, latest, chosen = self._view, self.feedback, self._selection
        selected = chosen.selection if chosen else None
        if view.settings.task == "targets":
            selected = None
        elif view.settings.self_paced and latest and chosen:
            selected = selected if 0 <= latest.time - chosen.time < _COMMAND_SHOWN_S else None
        levels = dict(zip(view.classes, self._glide.at(pylsl.local_clock()).tolist(), strict=True))
        held = bool(latest and latest.held) and not self.scene.outcome
        return Frame(view.settings, levels, self._cued, selected, held, self.scene.outcome)

    def _forget(self) -> None:
        self.feedback = self._selection = None
        self._glide = Glide(len(self._view.classes))

    def _best(self) -> int:
        return max(self.earlier_best, self._view.best_points)

    def _settle(self, outcome: str, now: float) -> None:
        """Bring the cursor into the target that it reached."""
        classes = self._view.classes
        levels = dict(zip(classes, self._glide.at(math.inf), strict=True))
        others = [name for name in classes if name != self._cued]
        reached = self._cued if outcome == "hit" else max(others, key=levels.__getitem__)
        self._glide.aim([float(name == reached) for name in classes], now, _SETTLE_S)
        self._animate()

    def _shows_feedback(self) -> bool:
        kind, settings = self.scene.kind, self._view.settings
        if kind in ("cue", "imagine"):
            early = settings.display.feedback_from_cue or settings.task_name != "cues"
            return early and self._test_trial
        if settings.self_paced and kind in ("idle", "rest"):  # no task of ours sets the scenes
            return self._view.state is State.RUNNING and self.feedback is not None
        return kind in ("feedback", "outcome")

    def _animate(self) -> None:
        if self._shows_feedback() and self.isVisible() and not self._frames.isActive():
            self._frames.start(int(1000 / max(30, self.screen().refreshRate())))
            self._next_frame()

    def _next_frame(self) -> None:
        if self._shows_feedback() and self._glide.moving(pylsl.local_clock()):
            self.update(self._moving_area)
        else:
            self._frames.stop()
            self.update()

    def _report_cue(self) -> None:
        number, self._drawn_cue = self._drawn_cue, None
        if number is not None:
            self.painted.emit(Painted(number, pylsl.local_clock()))

    def paintEvent(self, event: QPaintEvent) -> None:
        kind, side = self.scene.kind, min(self.width(), self.height())
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), BACKGROUND)
            if self._view.settings.display.photodiode:
                patch = QRectF(0, self.height() - side / 10, side / 10, side / 10)
                painter.fillRect(patch, QColor("white" if kind == "cue" else "black"))
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.TextAntialiasing
            )
            painter.translate(QRectF(self.rect()).center())
            painter.scale(side / 1000, side / 1000)
            if self._shows_feedback():
                self._paint_feedback(painter)
            else:
                self._paint_scene(painter)
        if kind == "cue":  # a window that was out of sight paints it later than show_scene
            self._drawn_cue = self.scene.number
            QTimer.singleShot(0, self, self._report_cue)

    def _paint_feedback(self, painter: QPainter) -> None:
        frame, settings = self.frame(), self._view.settings
        words, hand = settings.words, settings.display.feedback == "hand"
        paint = paint_hands if hand else paint_targets if settings.task == "targets" else paint_bars
        self._moving_area = painter.transform().mapRect(paint(painter, frame)).toAlignedRect()
        # The remark goes above the picture, or beside a bar or a target that points there.
        upright = not hand and any(way % 180 for way in frame.directions().values())
        place = QPointF(-255, -190) if upright else QPointF(0, -350 if hand else -190)
        room = (380, 150) if upright else (900, 110)
        if frame.outcome:
            colour = GREEN if frame.outcome == "hit" else SOFT
            write(painter, place, getattr(words, frame.outcome), colour, 56, room)
            self._paint_points(painter)
        elif frame.held:
            write(painter, place, words.hold_still, style.ORANGE, room=room)
        elif settings.prompts and not frame.cued:
            write(painter, place, frame.word(REST), DIM, room=room)

    def _paint_scene(self, painter: QPainter) -> None:
        kind, view, words = self.scene.kind, self._view, self._view.settings.words
        if kind == "cue":
            name, lateral = self._cued or "", view.settings.display.cue_position == "lateral"
            paint_cue(painter, name, words.classes.get(name, name), view.classes, lateral)
        elif kind in ("baseline", "cross", "ready", "imagine"):
            paint_cross(painter)
        if kind == "baseline":
            write(painter, QPointF(0, 200), words.baseline, SOFT, room=(900, 280))
        elif kind in ("idle", "paused", "break"):
            write(painter, QPointF(), self._message(), SOFT, room=(900, 700))
        if kind in ("idle", "break", "rest") and view.score.n_test and not view.calibration_due:
            self._paint_points(painter)

    def _message(self) -> str:
        view, words = self._view, self._view.settings.words
        if self.scene.kind == "paused":
            return words.paused
        if view.step == "result":
            return words.finished
        if view.step == "cap":
            return words.instructions
        resting = view.state is State.BETWEEN_RUNS and view.score.n_test and view.step == "feedback"
        return words.block_break if resting or self.scene.kind == "break" else words.wait

    def _paint_points(self, painter: QPainter) -> None:
        view, words = self._view, self._view.settings.words
        if view.settings.task == "targets":
            tallies = ((-330, words.points, view.points), (330, words.best, self._best()))
            for across, word, points in tallies:
                write(painter, QPointF(across, -465), word, DIM, size=28, room=(300, 50))
                write(painter, QPointF(across, -415), str(points), LIGHT, room=(300, 60))
