"""The settings that a study chooses once, kept off the first screen."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtWidgets import QCheckBox, QDialog, QFormLayout, QLineEdit, QSpinBox, QWidget

from bci_online.devices.marker_watch import watch_markers
from bci_online.gui.events import EventsField
from bci_online.gui.fields import Choice, classes_field
from bci_online.gui.widgets import Card, button, choose_files, column, label, row, with_button
from bci_online.session.settings import Settings

_SWITCHES = ("learn", "adaptive", "sham", "publish")


class MoreSettings(QDialog):
    """Its fields hold their values while it is closed."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("More settings")
        self.classes = classes_field("the model's own")
        self.cues = Choice({})
        self.events = EventsField(
            lambda stop: watch_markers(self.cues.currentData(), stop, self._labels)
        )
        self._labels: tuple[str, ...] = ()
        self.calibration_trials = QSpinBox(minimum=2, maximum=10_000)
        self.trials_per_class = QSpinBox(minimum=1, maximum=10_000, suffix=" per class")
        self.blocks = QSpinBox(minimum=1, maximum=1000)
        self.feedback = Choice({"bar": "Bars", "hand": "A hand that closes"})
        self.learn = QCheckBox("&Learn from the participant's trials")
        self.adaptive = QCheckBox("&Adaptive recentering: follow drift")
        self.group = QLineEdit(placeholderText="the study's arm, for the results")
        self.sham = QCheckBox("S&ham feedback: not from this person's EEG")
        self.allocation = QLineEdit(placeholderText="each ID's group, for blinding")
        self.send = QLineEdit(placeholderText="such as udp://127.0.0.1:5005")
        self.publish = QCheckBox("&Publish decisions on LSL, visible to the lab's network")
        self.photodiode = QCheckBox("Photodi&ode patch in the participant's window")
        allocation = with_button(self.allocation, "Choose…", self._ask_allocation)
        trials = _card(
            "Trials",
            ("&Classes", self.classes),
            ("C&ues", self.cues),
            ("Cue &markers", self.events),
            ("Calibration &trials", self.calibration_trials),
            ("Trials in a bloc&k", self.trials_per_class),
            ("&Blocks", self.blocks),
            ("&Feedback", self.feedback),
            ("", self.learn),
            ("", self.adaptive),
        )
        arm = _card(
            "Arm", ("&Group", self.group), ("", self.sham), ("Allocat&ion file", allocation)
        )
        devices = _card(
            "Devices", ("&Send to", self.send), ("", self.publish), ("", self.photodiode)
        )
        done = button("&Done", self.accept, primary=True)
        done.setDefault(True)
        layout = column(row((trials, 1), (column(arm, devices), 1)), row(None, done))
        layout.setContentsMargins(12, 12, 12, 12)
        self.setLayout(layout)
        self.resize(1000, 0)
        self.cues.currentIndexChanged.connect(self._suit_events)
        self._sources: dict[str, str] = {}

    def fill(self, settings: Settings) -> None:
        """Show these settings."""
        self._labels = settings.labels
        self.classes.setEditText(", ".join(settings.classes))
        self._list_cues(settings.markers)
        self.events.fill(settings.events)
        self.calibration_trials.setValue(settings.calibration_trials)
        self.trials_per_class.setValue(settings.timing.trials_per_class)
        self.blocks.setValue(settings.timing.blocks)
        self.feedback.select(settings.display.feedback)
        self.group.setText(settings.group or "")
        self.allocation.setText(settings.allocation or "")
        self.send.setText(", ".join(settings.send))
        self.photodiode.setChecked(settings.display.photodiode)
        for switch in _SWITCHES:
            getattr(self, switch).setChecked(getattr(settings, switch))

    def table(self) -> dict[str, Any]:
        """Return what is entered, unchecked."""
        return {
            "classes": self.classes.currentText().strip() or (),
            "markers": self.cues.currentData(),
            "events": self.events.value(),
            "calibration_trials": self.calibration_trials.value(),
            "group": self.group.text().strip() or None,
            "allocation": self.allocation.text().strip() or None,
            "send": self.send.text().strip() or (),
            **{switch: getattr(self, switch).isChecked() for switch in _SWITCHES},
            "timing": {
                "trials_per_class": self.trials_per_class.value(),
                "blocks": self.blocks.value(),
            },
            "display": {
                "feedback": self.feedback.currentData(),
                "photodiode": self.photodiode.isChecked(),
            },
        }

    def summary(self) -> str:
        """Say what the closed dialog holds, above all whatever leaves this computer."""
        classes, group, send = self.classes.currentText(), self.group.text(), self.send.text()
        blind = bool(self.allocation.text())
        n_blocks = self.blocks.value()
        blocks = f"{n_blocks} block{'s' * (n_blocks > 1)} of {self.trials_per_class.value()}"
        facts = (
            f"{self.calibration_trials.value()} calibration trials",
            f"cues from {cues}" if (cues := self.cues.currentData()) else f"{blocks} per class",
            classes.replace(", ", "/"),
            "learning" * self.learn.isChecked(),
            "adaptive" * self.adaptive.isChecked(),
            "blinded" if blind else group and f"group {group}",
            "SHAM" * (self.sham.isChecked() and not blind),
            send and f"SENDS to {send}",
            "PUBLISHES on LSL" * self.publish.isChecked(),
        )
        return ", ".join(filter(None, facts))

    def show_sources(self, markers: Sequence[str], signals: Sequence[str]) -> None:
        """List the streams that cues can come from."""
        self._sources = {name: f"From the marker stream {name}" for name in markers}
        for name in signals:
            self._sources.setdefault(name, f"From the trigger channel of {name}")
        self._list_cues(self.cues.currentData())

    def _list_cues(self, chosen: str | None) -> None:
        self.cues.clear()
        self.cues.addItem("Built in")
        for name, text in (({chosen: f"From {chosen}"} if chosen else {}) | self._sources).items():
            self.cues.addItem(text, name)
        self.cues.select(chosen)

    def _suit_events(self) -> None:
        self.events.pick.setEnabled(bool(self.cues.currentData()))

    def _ask_allocation(self) -> None:
        kinds = "Tables (*.csv *.tsv *.txt);;All files (*)"
        title = "Choose the allocation file"
        choose_files(self, title, lambda path: self.allocation.setText(str(path)), kinds)


def _card(title: str, *rows: tuple[str, QWidget]) -> Card:
    form = QFormLayout(verticalSpacing=9)
    for caption, field in rows:
        form.addRow(caption, field)
    return Card(label(title, "heading"), form, None)
