"""Scrolling traces. Each frame draws only its new samples, onto a picture that is shifted left."""

from typing import NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractScrollArea, QCheckBox, QComboBox, QFrame

from bci_online.gui import style
from bci_online.gui.recent import RecentSignal
from bci_online.gui.widgets import Card, label, row
from bci_online.session.messages import View

SECONDS = 5
_SCALES_UV = (20, 50, 100, 200, 500, 2000)
_LOWEST_ROW = 12  # pixels; more channels than fit get a scroll bar
_NAMES_WIDTH = 46
_AXIS_HEIGHT = 18


class TraceRow(NamedTuple):
    """A trace: its column of the signal, its name, and whether it is decoded."""

    column: int
    name: str
    decoded: bool


class TracePlot(QAbstractScrollArea):
    """One row per channel, ``scale`` microvolts apart."""

    def __init__(self, signal: RecentSignal) -> None:
        super().__init__()
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAccessibleName("Traces")
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self._signal = signal
        self._rows: list[TraceRow] = []
        self._scale = 1.0
        self._picture = QImage()
        self._layout: object = None  # what the picture was drawn for
        self._drawn = 0  # the signal's count at that time

    def arrange(self, rows: list[TraceRow], scale: float) -> None:
        """Choose the rows and their scale."""
        if (rows, scale) != (self._rows, self._scale):
            self._rows, self._scale = rows, scale
            self.viewport().update()

    def advance(self) -> None:
        """Show the samples that have arrived."""
        self.viewport().update(self._area())

    def _area(self) -> QRect:
        return self.viewport().rect().adjusted(_NAMES_WIDTH, 0, 0, -_AXIS_HEIGHT)

    def paintEvent(self, event: QPaintEvent) -> None:
        area, bar = self._area(), self.verticalScrollBar()
        fitting = max(1, area.height() // _LOWEST_ROW)
        bar.setRange(0, max(0, len(self._rows) - fitting))
        bar.setPageStep(fitting)
        rows = self._rows[bar.value() : bar.value() + fitting]
        self._catch_up(rows, area)
        with QPainter(self.viewport()) as painter:
            if not area.contains(event.rect()):
                self._paint_axes(painter, rows, area)
            painter.drawImage(area, self._picture)

    def _paint_axes(self, painter: QPainter, rows: list[TraceRow], area: QRect) -> None:
        painter.fillRect(self.viewport().rect(), style.PAPER)
        height = area.height() / max(1, len(rows))
        align = Qt.AlignmentFlag
        for index, (_, name, decoded) in enumerate(rows):
            painter.setFont(style.font(min(12, height - 2), bold=decoded))
            painter.setPen(style.INK if decoded else style.MUTED)
            name = painter.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, area.x() - 4)
            place = QRectF(0, index * height, area.x() - 4, height)
            painter.drawText(place, align.AlignRight | align.AlignVCenter, name)
        painter.setFont(style.font(11))
        painter.setPen(style.MUTED)
        for second in range(SECONDS):
            x = area.x() + area.width() * second // SECONDS
            painter.drawLine(x, area.bottom(), x, area.bottom() + 5)
            painter.drawText(x + 3, area.bottom() + 15, f"\N{MINUS SIGN}{SECONDS - second} s")

    def _catch_up(self, rows: list[TraceRow], area: QRect) -> None:
        signal, size = self._signal, area.size() * self.devicePixelRatio()
        step = size.width() / (SECONDS * signal.rate)  # pixels per sample
        layout = (rows, self._scale, size, signal.rate)
        fresh = signal.count - self._drawn
        if layout != self._layout or not 0 <= fresh < signal.samples(SECONDS):
            self._picture = QImage(size, QImage.Format.Format_RGB32)
            self._picture.fill(QColor(style.PAPER))
            fresh = signal.samples(SECONDS)
        elif shift := int(signal.count * step) - int(self._drawn * step):
            pixels = pg.functions.ndarray_from_qimage(self._picture).view(np.uint32)
            pixels[:, :-shift] = pixels[:, shift:]
            pixels[:, -shift:] = QColor(style.PAPER).rgb()
        self._layout, self._drawn = layout, signal.count
        if fresh and signal.count and not self._picture.isNull():
            self._draw(rows, min(fresh + 1, signal.count), step)

    def _draw(self, rows: list[TraceRow], n_times: int, step: float) -> None:
        signal, picture = self._signal, self._picture
        rows = [each for each in rows if each.column < signal.values.shape[1]]
        x = np.arange(signal.count - n_times, signal.count) * step
        x += picture.width() - 2 - int(signal.count * step)
        swing = signal.filtered(n_times, [each.column for each in rows]) / self._scale
        y = np.arange(len(rows))[:, None] + 0.5 - swing.clip(-1, 1)
        y *= picture.height() / max(1, len(rows))
        decoded = np.array([each.decoded for each in rows], bool)
        with QPainter(picture) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for colour, lines in ((style.FAINT, y[~decoded]), (style.BLUE, y[decoded])):
                # A NaN after each line lifts the pen, as one within it does.
                lines = np.pad(lines, ((0, 0), (0, 1)), constant_values=np.nan)
                across = np.tile(np.append(x, 0), len(lines))
                painter.setPen(QPen(QColor(colour), 0))
                painter.drawPath(pg.arrayToQPath(across, lines.ravel(), connect="finite"))


class TracesCard(Card):
    """The traces, with their scale and the choice between all channels and the decoded ones."""

    def __init__(self, signal: RecentSignal, all_channels: bool) -> None:
        self.plot = TracePlot(signal)
        self.all_channels = QCheckBox("All channels")
        self.all_channels.setChecked(all_channels)
        self._scale = QComboBox()
        self._scale.setAccessibleName("Scale")
        for microvolts in _SCALES_UV:
            self._scale.addItem(f"{microvolts} µV a row", microvolts)
        self._scale.setCurrentIndex(_SCALES_UV.index(100))
        title = label("EEG, 1\N{EN DASH}40 Hz", "heading")
        super().__init__(row(title, None, self.all_channels, self._scale), (self.plot, 1))
        self._channels: list[TraceRow] = []
        self.all_channels.toggled.connect(self._arrange)
        self._scale.currentIndexChanged.connect(self._arrange)

    def show_view(self, view: View) -> None:
        """Follow the channels' names and use."""
        self._channels = [
            TraceRow(index, name or str(index + 1), name in view.used)
            for index, name in enumerate(view.labels)
        ]
        self._arrange()

    def _arrange(self) -> None:
        decoded = [each for each in self._channels if each.decoded]
        rows = self._channels if self.all_channels.isChecked() or not decoded else decoded
        self.plot.arrange(rows, self._scale.currentData())
