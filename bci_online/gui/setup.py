"""The first step: a live session's stream, participant and model, or files to replay."""

import contextlib
from collections.abc import Collection
from pathlib import Path

from PySide6 import QtWidgets
from PySide6.QtWidgets import QCheckBox

from bci_online.errors import UserError
from bci_online.files.study import checked, load_settings
from bci_online.gui.model_choice import ModelChoice
from bci_online.gui.replay import ReplayForm
from bci_online.gui.streams import StreamList, handle
from bci_online.gui.widgets import Card, Send, button, choose_files, column, label, row, tell
from bci_online.runtime.model_choice import calibration_for, open_model
from bci_online.session.messages import Connect, Streams, View
from bci_online.session.settings import Settings

_SWITCHES = ("self_paced", "adaptive", "learn", "publish")
_CALIBRATIONS = {
    "unlabeled": "Unlabeled (recommended)",
    "labeled": "Labeled: also learn from the cues",
    "none": "None: use the model as it is",
}


class LiveForm(QtWidgets.QWidget):
    """Edits the settings that change most. The others come from the study file."""

    def __init__(self, send: Send) -> None:
        super().__init__()
        self._send = send
        self._settings = Settings()
        self._in_sight = Streams((), ())
        self.streams = StreamList()
        self.cues = QtWidgets.QComboBox()
        self.participant = QtWidgets.QLineEdit(placeholderText="such as P01; otherwise anonymous")
        self.model = ModelChoice()
        self.calibration = QtWidgets.QComboBox()
        for kind, text in _CALIBRATIONS.items():
            self.calibration.addItem(text, kind)
        self.calibration_trials = QtWidgets.QSpinBox(minimum=2, maximum=10_000)
        self.trials_per_class = QtWidgets.QSpinBox(minimum=1, maximum=10_000, suffix=" per class")
        self.self_paced = QCheckBox("Self-pace&d: feedback without cues or score")
        self.adaptive = QCheckBox("&Adaptive recentering: follow drift")
        self.learn = QCheckBox("Learn from the participant's trials as the session &goes on")
        self.publish = QCheckBox("Publish decisions on LSL, &visible to the lab's network")
        self.photodiode = QCheckBox("P&hotodiode patch in the participant's window")
        self._study = label("none", "muted", wrap=True)
        self.error = label("", "alarm", wrap=True)
        self.error.hide()
        self.start = button("&Connect and check the cap", self._connect, primary=True)
        form = QtWidgets.QFormLayout(verticalSpacing=9)
        form.addRow("&Participant", self.participant)
        form.addRow("Study file", row(button("&Open…", self._ask_study), (self._study, 1)))
        form.addRow("&Model", self.model)
        form.addRow("C&ues", self.cues)
        form.addRow("Cali&bration", self.calibration)
        form.addRow("Calibration &trials", self.calibration_trials)
        form.addRow("Trials in a bloc&k", self.trials_per_class)
        for option in (self.self_paced, self.learn, self.adaptive, self.publish, self.photodiode):
            form.addRow("", option)
        session = Card(label("Session", "heading"), form, None)
        self.setLayout(
            column((row((self.streams, 2), (session, 3)), 1), self.error, row(None, self.start))
        )
        self.start.setEnabled(False)
        self.streams.items.itemSelectionChanged.connect(
            lambda: self.start.setEnabled(self.streams.chosen() is not None)
        )
        self.participant.returnPressed.connect(self.start.click)
        self.model.chosen.connect(self._suit_calibration)
        self.fill(self._settings)

    def fill(self, settings: Settings) -> None:
        """Show these settings."""
        self._settings = settings
        if settings.participant != Settings().participant:
            self.participant.setText(settings.participant)
        self.model.select(settings.model)
        self.calibration.setCurrentIndex(self.calibration.findData(settings.calibration))
        self.calibration_trials.setValue(settings.calibration_trials)
        self.trials_per_class.setValue(settings.timing.trials_per_class)
        for option in _SWITCHES:
            getattr(self, option).setChecked(getattr(settings, option))
        self.photodiode.setChecked(settings.display.photodiode)
        self._suit_calibration(settings.model, settings.model_fields_set)
        self._list_cues(settings.markers)
        if settings.stream:
            self.streams.want(settings.stream)

    def _suit_calibration(self, name: str, given: Collection[str] = ()) -> None:
        """Use a saved calibration as it is, as ``run`` does, and calibrate any other model."""
        settings = self._settings.model_copy(update={"model": name, "borrow_calibration": True})
        with contextlib.suppress(UserError):  # Connect says what is wrong with it
            kind = calibration_for(open_model(settings), settings, given)
            self.calibration.setCurrentIndex(self.calibration.findData(kind))

    def show_streams(self, streams: Streams) -> None:
        """List the streams in sight."""
        before, self._in_sight = self._in_sight, streams
        if streams.eeg != before.eeg:
            self.streams.show_streams(streams.eeg)
        if streams.markers != before.markers:
            self._list_cues(self.cues.currentData())

    def _list_cues(self, chosen: str | None) -> None:
        names = [handle(stream, self._in_sight.markers) for stream in self._in_sight.markers]
        self.cues.clear()
        self.cues.addItem("Built in (Graz protocol)")
        for name in dict.fromkeys(filter(None, [chosen, *names])):
            self.cues.addItem(f"From the marker stream {name}", name)
        self.cues.setCurrentIndex(1 if chosen else 0)

    def _ask_study(self) -> None:
        kinds, mode = "Study and cap files (*.toml)", QtWidgets.QFileDialog.FileMode.ExistingFiles
        choose_files(self, "Open a study file", self._load, kinds, Path("configs"), mode)

    def _load(self, *paths: Path) -> None:
        try:
            self.fill(load_settings(paths, {}))
        except UserError as error:
            tell(self.error, str(error))
            return
        self._study.setText(", ".join(path.name for path in paths))
        self.error.hide()

    def _connect(self) -> None:
        table = self._settings.model_dump()
        table |= {
            "stream": self.streams.chosen(),
            "markers": self.cues.currentData(),
            "participant": self.participant.text() or Settings().participant,
            "model": self.model.source,
            "calibration": self.calibration.currentData(),
            "calibration_trials": self.calibration_trials.value(),
            **{option: getattr(self, option).isChecked() for option in _SWITCHES},
        }
        table["timing"]["trials_per_class"] = self.trials_per_class.value()
        table["display"]["photodiode"] = self.photodiode.isChecked()
        try:
            self._send(Connect(checked(Settings, table)))
            self.error.hide()
        except UserError as error:
            tell(self.error, str(error))


class SetupPage(QtWidgets.QTabWidget):
    """Both ways to begin."""

    def __init__(self, send: Send) -> None:
        super().__init__()
        self.live, self.replay = LiveForm(send), ReplayForm(send)
        self.addTab(self.live, "&Live session")
        self.addTab(self.replay, "&Replay a recording")
        self.setMaximumSize(1100, 560)
        self._filled = False

    def show_view(self, view: View) -> None:
        """Start from the program's settings. After that the form keeps what was entered."""
        if not self._filled:
            self._filled = True
            self.live.fill(view.settings)

    def next_participant(self) -> None:
        """Keep the study's settings, but not the last person's name or calibration."""
        settings = Settings(model=self.live.model.source or "none")
        with contextlib.suppress(UserError):
            if open_model(settings).target:
                self.live.model.select(Settings().model)
                self.live.calibration.setCurrentIndex(0)
        self.live.participant.clear()
