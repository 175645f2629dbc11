"""The cap check: traces, spectrum, head map and the list of channels."""

from collections import Counter

import numpy as np
from PySide6.QtCore import QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from bci_online.eeg.quality import CapCheck, assess
from bci_online.gui import style
from bci_online.gui.electrodes import DECODE, Electrodes
from bci_online.gui.head_map import HeadMap
from bci_online.gui.recent import RecentSignal
from bci_online.gui.traces import TracesCard
from bci_online.gui.widgets import Card, Send, column, label, plot, row
from bci_online.session.messages import View
from bci_online.session.settings import Settings

DEAD = ("flat", "railed", "nan")
_JUDGED_SECONDS = 3
_HIGHEST_HZ = 70
_REMEDIES = {
    DEAD: "Flat, railed or NaN: check the lead, or drop it.",
    ("noisy", "mains"): "Noisy or mains: add gel; if on all, check ground and reference.",
    ("bridged",): "Bridged: remove the gel between them; if all are, check the reference.",
}


class CapPage(QWidget):
    """Judges the latest seconds of the signal twice a second, while it is in sight."""

    def __init__(self, signal: RecentSignal, send: Send) -> None:
        super().__init__()
        self._signal = signal
        self._view = View(Settings())
        self.traces = TracesCard(signal, all_channels=True)
        self.electrodes = Electrodes(send)
        self.head = HeadMap()
        self.summary = label("", "heading", wrap=True)
        self._advice = label("", "muted", wrap=True)
        self._legend = label("", "muted", wrap=True)
        self._spectrum = plot("Frequency (Hz)", "dB re 1 µV²/Hz")
        self._spectrum.setXRange(0, _HIGHEST_HZ, padding=0.02)
        self._median = self._spectrum.plot(pen={"color": style.BLUE, "width": 2}, antialias=True)
        self._chosen = self._spectrum.plot(pen={"color": style.RED, "dash": [4, 2]})
        spectrum = Card(row(label("Spectrum", "heading"), (self._legend, 1)), (self._spectrum, 1))
        spectrum.setMinimumHeight(175)
        head = Card(self.summary, (self.head, 1), self._advice)
        signals = column((self.traces, 5), (spectrum, 2))
        self.setLayout(row((signals, 10), (head, 8), (self.electrodes, 5)))
        self.head.picked.connect(lambda line: self.electrodes.table.setCurrentCell(line, DECODE))
        self._timer = QTimer(self, interval=500)
        self._timer.timeout.connect(self._refresh)
        self._timer.start()

    def show_view(self, view: View) -> None:
        """Follow the channels' names and use."""
        before, self._view = self._view, view
        self.traces.show_view(view)
        if (before.labels, before.used, before.dropped) != (view.labels, view.used, view.dropped):
            self._refresh()

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def dead_in_use(self) -> dict[str, str]:
        """Return the state of each decoded electrode that carries no EEG just now."""
        check = self._check()
        states = zip(self._view.labels, check.states if check else (), strict=False)
        return {name: state for name, state in states if name in self._view.used and state in DEAD}

    def _check(self) -> CapCheck | None:
        signal, view = self._signal, self._view
        values = signal.values[-signal.samples(_JUDGED_SECONDS) :]
        current = view.link == "ok" and values.shape[1] == len(view.labels)
        return assess(values, signal.rate) if current and len(values) >= signal.rate else None

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        view, check = self._view, self._check()
        states = check.states if check else ("",) * len(view.labels)
        self.head.show_states(view, states)
        self.electrodes.show_states(view, states)
        counts = ", ".join(f"{n} {style.STATES[state][0]}" for state, n in Counter(states).items())
        self.summary.setText(f"{len(states)} channels: {counts}" if check else "Waiting for EEG…")
        remedies = [text for kinds, text in _REMEDIES.items() if set(kinds) & set(states)]
        decoded = f"The decoder reads the {len(view.used)} with a blue border." if view.used else ""
        self._advice.setText("\n".join([*remedies, decoded]).strip())
        self._show_spectrum(check)

    def _show_spectrum(self, check: CapCheck | None) -> None:
        alive = [state not in DEAD for state in check.states] if check else []
        self._median.setVisible(any(alive))
        line = self.electrodes.table.currentRow()
        self._chosen.setVisible(any(alive) and line >= 0)
        if not check or not any(alive):
            return
        shown = (check.frequencies > 0) & (check.frequencies <= _HIGHEST_HZ)
        decibels = 10 * np.log10(check.power[shown].clip(min=1e-4))
        median = np.median(decibels[:, alive], axis=1)
        self._median.setData(check.frequencies[shown], median)
        # Whole steps of 10 dB keep the axis from jumping at each refresh.
        levels = np.append(median, decibels[:, line] if line >= 0 else []) / 10
        self._spectrum.setYRange(10 * np.floor(levels.min()), 10 * np.ceil(levels.max()))
        self._chosen.setData(check.frequencies[shown], decibels[:, line])
        chosen = f"dashed: {self._view.labels[line] or line + 1}"
        self._legend.setText(
            f"solid: median; {chosen if line >= 0 else 'click a channel to add it'}"
        )
