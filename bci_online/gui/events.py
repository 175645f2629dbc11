"""Saying which marker cues which class, by picking from the markers that there are."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QComboBox, QDialog, QLineEdit, QWidget

from bci_online.eeg.markers import CUE_CODES, REST, CueMatcher, marker_key
from bci_online.errors import UserError
from bci_online.gui.fields import suggesting
from bci_online.gui.widgets import Table, button, column, label, row
from bci_online.gui.wording import in_window
from bci_online.session.settings import Settings

_CLASSES = (*CUE_CODES, REST)
_MOST_KINDS = 200  # a stream of free text has no end of them
Events = dict[str, tuple[str, ...]]
# It is called in the window's thread. What it returns is read in another, until the event is set.
MarkerSource = Callable[[threading.Event], Iterable[str]]


def markers_in(paths: Iterable[Path], board: str | None, stop: threading.Event) -> Iterator[str]:
    """Yield the markers of recordings."""
    from bci_online.files.recording import open_recording

    for path in paths:
        if stop.is_set():
            return
        yield from open_recording(path, board).markers(Settings()).elements()


class EventPicker(QDialog):
    """Lists markers as they are found, each with a field for its class."""

    def __init__(self, parent: QWidget, source: MarkerSource, events: Events) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("Cue markers")
        self.table = Table("Marker", "Times seen", "Class")
        self.table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 14)
        self.classes: dict[str, QComboBox] = {}
        self.advice = label(
            "Looking for markers… Another program must be giving its cues.", wrap=True
        )
        use = button("&Use these", self.accept, primary=True)
        layout = column(self.advice, (self.table, 1), row(None, button("Cancel", self.reject), use))
        layout.setContentsMargins(12, 12, 12, 12)
        self.setLayout(layout)
        self.resize(560, 380)
        self._matcher = CueMatcher(list(events) or _CLASSES, events)
        self._seen = Counter({marker: 0 for markers in events.values() for marker in markers})
        self._problem: str | None = None
        stop = threading.Event()
        self.destroyed.connect(lambda: stop.set())
        threading.Thread(target=self._count, args=(source(stop),), daemon=True).start()
        self._timer = QTimer(self, interval=100)
        self._timer.timeout.connect(self._show_markers)
        self._timer.start()

    def events(self) -> Events:
        """Return the markers of each class."""
        events: Events = {}
        for marker, field in self.classes.items():
            if name := field.currentText().strip():
                events[name] = (*events.get(name, ()), marker)
        return events

    def _count(self, markers: Iterable[str]) -> None:
        spellings = {marker_key(marker): marker for marker in self._seen}
        try:
            for text in markers:
                if (key := marker_key(text)) in spellings or (key and len(spellings) < _MOST_KINDS):
                    self._seen[spellings.setdefault(key, text)] += 1
            if not self._seen.total():
                self._problem = "There are no markers."
        except (UserError, OSError) as error:
            self._problem = in_window(str(error))

    def _show_markers(self) -> None:
        seen = dict(self._seen)
        self.table.setRowCount(len(seen))
        for line, (marker, count) in enumerate(seen.items()):
            self.table.put(line, 0, marker)
            self.table.put(line, 1, str(count))
            if marker not in self.classes:
                self.classes[marker] = field = suggesting("not a cue", ("", *_CLASSES))
                field.setEditText(self._matcher(marker) or "")
                field.setAccessibleName(f"Class of {marker}")
                self.table.setCellWidget(line, 2, field)
        if self._problem or any(seen.values()):
            self.advice.setText(self._problem or "Give a class to each marker that is a cue.")


class EventsField(QWidget):
    """Events to type, or to pick from the markers that ``source`` yields."""

    def __init__(self, source: MarkerSource) -> None:
        super().__init__()
        self._source = source
        self._events: Events = {}
        self.line = QLineEdit(placeholderText="such as left=T1, right=T2")
        self.pick = button("Pick…", self._ask)
        self.setLayout(row((self.line, 1), self.pick))
        self.setFocusProxy(self.line)

    def value(self) -> Events | str:
        """Return what was picked, or else what was typed. A picked marker may hold any sign."""
        text = self.line.text().strip()
        return self._events if text == _spelled(self._events) else text or {}

    def fill(self, events: Events) -> None:
        """Show these events."""
        self._events = events
        self.line.setText(_spelled(events))

    def _ask(self) -> None:
        try:
            events = Settings.model_validate({"events": self.value()}).events
        except ValueError:
            events = {}
        picker = EventPicker(self, self._source, events)
        picker.accepted.connect(lambda: self.fill(picker.events()))
        picker.open()


def _spelled(events: Mapping[str, Sequence[str]]) -> str:
    pairs = (f"{name}={marker}" for name, markers in events.items() for marker in markers)
    return " ".join(", ".join(pairs).split())
