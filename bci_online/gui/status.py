"""How the session is doing: its step, its alarms, its messages and its stream."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QLineEdit, QListWidgetItem, QSizePolicy, QWidget

from bci_online.gui import style
from bci_online.gui.widgets import Send, button, captioned, column, label, listing, row, tell
from bci_online.session.commands import (
    Note,
)
from bci_online.session.events import Notice
from bci_online.session.messages import View

_STEPS = {
    "setup": "Set up",
    "cap": "Check the cap",
    "calibration": "Calibrate",
    "feedback": "Feedback",
    "result": "Result",
}
_LINK_ALARMS = {
    "stalled": "No EEG is arriving: the stream has stalled. Check the amplifier and its connector.",
    "lost": "The EEG stream is lost. Restart the amplifier's connector: it reconnects by itself.",
}


class Steps(QWidget):
    """The steps with the current one marked, and whose session this is."""

    def __init__(self) -> None:
        super().__init__()
        self._steps = {
            step: label(f"{number}  {name}", "step")
            for number, (step, name) in enumerate(_STEPS.items(), 1)
        }
        self.badge = label("", "badge")
        self._who = label("", "heading", wrap=True)
        self._who.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.setLayout(row(*self._steps.values(), (self._who, 1), self.badge))

    def show_view(self, view: View) -> None:
        """Mark the step."""
        current = "setup" if view.step == "opening" else view.step
        for step, mark in self._steps.items():
            mark.setEnabled(step == current)
        kinds = ["SIMULATED: not a real person"] * view.simulated + ["REPLAY"] * bool(view.position)
        tell(self.badge, "  |  ".join(kinds))
        files = view.position.files if view.position else ()
        more = f" and {len(files) - 1} more" if len(files) > 1 else ""
        who = files[0].name + more if files else f"Participant {view.settings.participant}"
        self._who.setText("" if current == "setup" else who)


class Alarms(QWidget):
    """What needs the operator now. A fault shows while it lasts, an error until it is dismissed."""

    def __init__(self) -> None:
        super().__init__()
        self.fault = label("", "alarm", wrap=True)
        self.error = label("", "alarm", wrap=True)
        self.dismiss = button("&Dismiss", self._dismiss)
        self.setLayout(column(self.fault, row((self.error, 1), self.dismiss)))
        self._notices: tuple[Notice, ...] = ()
        self._unread: list[str] = []

    def show_view(self, view: View) -> None:
        """Show the alarms, or nothing."""
        link = _LINK_ALARMS.get(view.link) if view.step != "result" else None
        tell(self.fault, "\n".join(filter(None, (link, view.error))))
        for notice in _added(self._notices, view.notices):
            if notice.level == "error" and notice.text != view.error:
                self._unread.append(notice.text)
        self._notices = view.notices
        if not view.notices:
            self._unread.clear()
        self._show_errors()

    def _dismiss(self) -> None:
        self._unread.clear()
        self._show_errors()

    def _show_errors(self) -> None:
        texts = list(dict.fromkeys(self._unread))
        tell(self.error, "\n".join(texts[-3:]))
        self.dismiss.setVisible(bool(texts))
        self.setVisible(bool(texts or self.fault.text()))


def _added(before: tuple[Notice, ...], now: tuple[Notice, ...]) -> tuple[Notice, ...]:
    """Return the new notices. A view holds only the latest, so old ones may have dropped out."""
    overlap = next(n for n in range(len(before), -1, -1) if before[len(before) - n :] == now[:n])
    return now[overlap:]


class Log(QWidget):
    """The host's messages and the operator's notes, and the field for another note."""

    def __init__(self, send: Send) -> None:
        super().__init__()
        self._send = send
        self.messages = listing("Messages and notes")
        self.messages.setFixedHeight(3 * self.fontMetrics().height() + 12)
        self.note = QLineEdit(placeholderText="Type what happened, then Enter", maxLength=2000)
        self.note.returnPressed.connect(self._add_note)
        self._entry = QWidget()
        remark = label("Notes are time-stamped, and kept in the recording.", "muted")
        self._entry.setLayout(column(captioned("&Note", self.note), remark, None))
        self.setLayout(row((self.messages, 19), (self._entry, 7)))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self._notices: tuple[Notice, ...] | None = None

    def show_view(self, view: View) -> None:
        """Show the messages, with the newest in sight."""
        self._entry.setVisible(view.position is None and view.step != "result")
        if view.notices == self._notices:
            return
        self._notices = view.notices
        self.messages.clear()
        for notice in view.notices or [Notice("Messages and notes appear here.", "info")]:
            kind = "" if notice.level == "info" else f"{notice.level.capitalize()}: "
            item = QListWidgetItem(kind + notice.text, self.messages)
            item.setForeground(QColor(style.RED if kind else style.MUTED))
        self.messages.scrollToBottom()

    def _add_note(self) -> None:
        if text := self.note.text().strip():
            self._send(Note(text))
        self.note.clear()


def stream_facts(view: View) -> str:
    """Return the line at the foot of the window."""
    if view.step in ("setup", "opening"):
        return ""
    name, rate = (view.header.name, view.header.rate) if view.header else ("", 0)
    measured = "" if view.measured_rate is None else f"{view.measured_rate:.1f} Hz measured, "
    recording = view.folder and view.position is None and view.step != "result"
    facts = (
        name[:40],
        f"{measured}{rate:g} Hz declared",
        f"{view.lost_samples} samples lost",
        "" if view.latency_ms is None else f"decision latency {view.latency_ms:.1f} ms",
        f"recording to {view.folder}" if recording else "",
    )
    return "   |   ".join(filter(None, facts))
