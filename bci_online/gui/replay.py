"""Opening recordings, and steering their replay."""

from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QComboBox, QFileDialog, QFormLayout, QLineEdit, QSpinBox, QWidget

from bci_online.gui.events import EventsField, markers_in
from bci_online.gui.fields import BoardChoice
from bci_online.gui.model_choice import ModelChoice
from bci_online.gui.widgets import (
    Card,
    Send,
    button,
    captioned,
    choose_files,
    column,
    label,
    listing,
    row,
)
from bci_online.session.messages import Playback, Position, Replay, View

_SPEEDS = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
_AS_RECORDED = "As recorded, or the default"
_ENDINGS = "*.xdf *.xdfz *.edf *.bdf *.gdf *.vhdr *.fif *.set *.dat *.txt *.csv"
_RECORDINGS = f"Recordings ({_ENDINGS});;All files (*)"


class ReplayForm(QWidget):
    """The files to replay, and what another program's files need to be told."""

    def __init__(self, send: Send) -> None:
        super().__init__()
        self._send = send
        self._paths: tuple[Path, ...] = ()
        self._files = listing("Files to replay")
        self.choose = button("&Open files…", self._ask_files)
        self.model = ModelChoice(_AS_RECORDED)
        self.events = EventsField(
            lambda stop: markers_in(self._paths, self.board.currentData(), stop)
        )
        self.labels = QLineEdit(placeholderText="such as C3, C4, Cz, if the file has none")
        self.board = BoardChoice("The file says which amplifier")
        self.stream = QLineEdit(placeholderText="its name, if the file has several")
        self.markers = QLineEdit(placeholderText="its name, or a trigger channel, if several match")
        self.calibration = QComboBox()
        self.calibration.addItem(_AS_RECORDED)
        for kind in ("unlabeled", "labeled", "none"):
            self.calibration.addItem(kind.capitalize(), kind)
        self.calibration_trials = QSpinBox(minimum=1, maximum=10_000)
        self.calibration_trials.setSpecialValueText(_AS_RECORDED)
        self.start = button("&Start the replay", self._replay, primary=True)
        self.start.setEnabled(False)
        form = QFormLayout(verticalSpacing=9)
        form.addRow("&Model", self.model)
        form.addRow("C&ue markers", self.events)
        form.addRow("Channel &names", self.labels)
        form.addRow("&Written by", self.board)
        form.addRow("&EEG stream", self.stream)
        form.addRow("&Cue stream", self.markers)
        form.addRow("Cali&bration", self.calibration)
        form.addRow("Calibration &trials", self.calibration_trials)
        runs = label("Several files are the runs of one session, by name.", "muted", wrap=True)
        files = Card(row(label("Files", "heading"), None, self.choose), (self._files, 1), runs)
        own = label("A session's own eeg.xdf needs none of these.", "muted", wrap=True)
        changes = Card(label("Settings", "heading"), own, form, None)
        self.setLayout(column((row((files, 2), (changes, 3)), 1), row(None, self.start)))

    def _ask_files(self) -> None:
        mode = QFileDialog.FileMode.ExistingFiles
        choose_files(self, "Open recordings", self._list, _RECORDINGS, Path("recordings"), mode)

    def _list(self, *paths: Path) -> None:
        self._paths = paths
        self._files.clear()
        self._files.addItems([str(Path(*path.parts[-3:])) for path in paths])
        self.start.setEnabled(True)
        self.start.setFocus()

    def _replay(self) -> None:
        trials = self.calibration_trials.value()
        changes: dict[str, Any] = {
            "model": self.model.source,
            "events": self.events.value(),
            "labels": self.labels.text().strip(),
            "board": self.board.currentData(),
            "stream": self.stream.text().strip(),
            "markers": self.markers.text().strip(),
            "calibration": self.calibration.currentData(),
            "calibration_trials": trials if trials > self.calibration_trials.minimum() else None,
        }
        self._send(Replay(self._paths, {key: value for key, value in changes.items() if value}))


def _clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))


class ReplayBar(QWidget):
    """Pause, speed, jump and model."""

    def __init__(self, send: Send) -> None:
        super().__init__()
        self._position = Position((), 0, 0, 0)
        self.pause = button("", lambda: send(Playback(paused=not self._position.paused)))
        self.pause.setMinimumWidth(80)
        self._time = label()
        self.speed = QComboBox()
        for speed in _SPEEDS:
            self.speed.addItem(f"{speed:g}\N{MULTIPLICATION SIGN}", speed)
        self.trial = QSpinBox(minimum=1)
        self.jump = button("&Jump", lambda: send(Playback(trial=self.trial.value())))
        self.model = ModelChoice()
        speed_field, trial_field = captioned("&Speed", self.speed), captioned("Tr&ial", self.trial)
        model_field = captioned("&Model", self.model)
        self.setLayout(
            row(self.pause, self._time, speed_field, trial_field, self.jump, model_field)
        )
        self.speed.activated.connect(lambda: send(Playback(speed=self.speed.currentData())))
        self.trial.lineEdit().returnPressed.connect(self.jump.click)
        self.model.chosen.connect(lambda name: send(Replay(self._position.files, {"model": name})))

    def show_view(self, view: View) -> None:
        """Show where the replay stands, or hide in a live session."""
        self.setVisible(view.position is not None)
        if view.position is None:
            return
        self._position = position = view.position
        self.pause.setText("&Play" if position.paused else "&Pause")
        self.pause.setEnabled(view.step != "result")
        self._time.setText(f"{_clock(position.seconds)} of {_clock(position.duration)}")
        self.speed.setCurrentIndex(self.speed.findData(position.speed))
        if self.trial.maximum() != (last := max(1, position.n_trials)):
            self.trial.setMaximum(last)
        if view.settings.model != self.model.source:
            self.model.select(view.settings.model)
