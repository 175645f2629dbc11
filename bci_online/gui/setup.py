"""The first step: a live session's stream, participant and model, or files to replay."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QLineEdit,
    QListWidgetItem,
    QSpinBox,
    QTabWidget,
    QWidget,
)

from bci_online.eeg.header import StreamHeader
from bci_online.errors import UserError
from bci_online.files.study import checked, load_settings
from bci_online.gui.model_choice import ModelChoice
from bci_online.gui.replay import ReplayForm
from bci_online.gui.widgets import (
    Card,
    Send,
    button,
    choose_files,
    column,
    label,
    listing,
    row,
    tell,
)
from bci_online.session.messages import Connect, Streams, View
from bci_online.session.settings import Settings

_CALIBRATIONS = {
    "unlabeled": "Unlabeled (recommended)",
    "labeled": "Labeled: also learn from the cues",
    "none": "None: use the model as it is",
}
_NAME = Qt.ItemDataRole.UserRole


def _describe(stream: StreamHeader) -> str:
    facts = [f"{len(stream.channels)} channels", f"{stream.rate:g} Hz", stream.kind]
    facts += [f"on {stream.host}" if stream.host else "", "SIMULATED" if stream.simulated else ""]
    return f"{stream.name}\n{', '.join(filter(None, facts))}"


class LiveForm(QWidget):
    """Edits the settings that change most. The others come from the study file."""

    def __init__(self, send: Send) -> None:
        super().__init__()
        self._send = send
        self._settings = Settings()
        self._in_sight: Streams | None = None
        self.streams = listing("EEG streams")
        self.streams.setSpacing(3)
        self._search = label("Looking for streams…", "muted", wrap=True)
        self.cues = QComboBox()
        self.participant = QLineEdit(placeholderText="such as P01")
        self.model = ModelChoice()
        self.calibration = QComboBox()
        for kind, text in _CALIBRATIONS.items():
            self.calibration.addItem(text, kind)
        self.calibration_trials = QSpinBox(minimum=2, maximum=10_000)
        self.trials_per_class = QSpinBox(minimum=1, maximum=10_000, suffix=" per class")
        self.self_paced = QCheckBox("Self-pace&d: feedback without cues or score")
        self.adaptive = QCheckBox("&Adaptive recentering: follow drift")
        self.publish = QCheckBox("Publish decisions on LSL, &visible to the lab's network")
        self.photodiode = QCheckBox("P&hotodiode patch in the participant's window")
        self._study = label("none", "muted", wrap=True)
        self.error = label("", "alarm", wrap=True)
        self.error.hide()
        self.start = button("&Connect and check the cap", self._connect, primary=True)
        form = QFormLayout(verticalSpacing=9)
        form.addRow("&Participant", self.participant)
        form.addRow("Study file", row(button("&Open…", self._ask_study), (self._study, 1)))
        form.addRow("&Model", self.model)
        form.addRow("C&ues", self.cues)
        form.addRow("Cali&bration", self.calibration)
        form.addRow("Calibration &trials", self.calibration_trials)
        form.addRow("Trials in a bloc&k", self.trials_per_class)
        for option in (self.self_paced, self.adaptive, self.publish, self.photodiode):
            form.addRow("", option)
        streams = Card(label("EEG stream", "heading"), (self.streams, 1), self._search)
        session = Card(label("Session", "heading"), form, None)
        self.setLayout(
            column((row((streams, 2), (session, 3)), 1), self.error, row(None, self.start))
        )
        self.streams.itemActivated.connect(lambda: self.start.setFocus())
        self.streams.itemSelectionChanged.connect(self._offer_start)
        self.participant.returnPressed.connect(self.start.click)
        self.fill(self._settings)

    def fill(self, settings: Settings) -> None:
        """Show these settings."""
        self._settings = settings
        named = settings.participant != Settings().participant
        self.participant.setText(settings.participant if named else "")
        self.model.select(settings.model)
        self.calibration.setCurrentIndex(self.calibration.findData(settings.calibration))
        self.calibration_trials.setValue(settings.calibration_trials)
        self.trials_per_class.setValue(settings.timing.trials_per_class)
        for option in ("self_paced", "adaptive", "publish"):
            getattr(self, option).setChecked(getattr(settings, option))
        self.photodiode.setChecked(settings.display.photodiode)
        self._list_streams(settings.stream, settings.markers)

    def show_streams(self, streams: Streams) -> None:
        """List the streams in sight, keeping the choice."""
        if streams != self._in_sight:
            self._in_sight = streams
            self._list_streams(self._stream() or self._settings.stream, self.cues.currentData())

    def _stream(self) -> str | None:
        return next((item.data(_NAME) for item in self.streams.selectedItems()), None)

    def _list_streams(self, stream: str | None, markers: str | None) -> None:
        in_sight = self._in_sight or Streams((), ())
        self.streams.clear()
        for header in in_sight.eeg:
            item = QListWidgetItem(_describe(header), self.streams)
            item.setData(_NAME, header.name)
            if header.name == stream or (stream is None and len(in_sight.eeg) == 1):
                self.streams.setCurrentItem(item)
        self.cues.clear()
        self.cues.addItem("Built in (Graz protocol)")
        for name in dict.fromkeys(filter(None, [markers, *(m.name for m in in_sight.markers)])):
            self.cues.addItem(f"From the marker stream {name}", name)
        self.cues.setCurrentIndex(1 if markers else 0)
        self._offer_start()

    def _offer_start(self) -> None:
        self.start.setEnabled(self._stream() is not None)
        if not self.streams.count():
            text = (
                "Looking for streams… Start your amplifier's LSL connector, and it will appear "
                "here. To practise without one, run: bci-online simulate"
            )
        else:
            text = "The list follows the network." if self._stream() else "Choose your amplifier."
        self._search.setText(text)

    def _ask_study(self) -> None:
        choose_files(self, "Open a study file", self._load, "Study files (*.toml)", Path("configs"))

    def _load(self, path: Path) -> None:
        try:
            settings = load_settings(path, {})
        except UserError as error:
            tell(self.error, str(error))
            return
        participant, stream = self.participant.text(), self._stream()
        self.fill(settings.model_copy(update={"stream": settings.stream or stream}))
        self.participant.setText(participant or self.participant.text())
        self._study.setText(path.name)
        self.error.hide()

    def _connect(self) -> None:
        table = self._settings.model_dump()
        table |= {
            "stream": self._stream(),
            "markers": self.cues.currentData(),
            "participant": self.participant.text() or Settings().participant,
            "model": self.model.source,
            "calibration": self.calibration.currentData(),
            "calibration_trials": self.calibration_trials.value(),
            "self_paced": self.self_paced.isChecked(),
            "adaptive": self.adaptive.isChecked(),
            "publish": self.publish.isChecked(),
        }
        table["timing"]["trials_per_class"] = self.trials_per_class.value()
        table["display"]["photodiode"] = self.photodiode.isChecked()
        try:
            self._send(Connect(checked(Settings, table)))
            self.error.hide()
        except UserError as error:
            tell(self.error, str(error))


class SetupPage(QTabWidget):
    """Both ways to begin."""

    def __init__(self, send: Send) -> None:
        super().__init__()
        self.live, self.replay = LiveForm(send), ReplayForm(send)
        self.addTab(self.live, "&Live session")
        self.addTab(self.replay, "&Replay a recording")
        self.setMaximumSize(1100, 520)
        self._filled = False

    def show_view(self, view: View) -> None:
        """Start from the program's settings. After that the form keeps what was entered."""
        if not self._filled:
            self._filled = True
            self.live.fill(view.settings)

    def next_participant(self) -> None:
        """Keep the study's settings, but not the last person's name."""
        self.live.participant.clear()
