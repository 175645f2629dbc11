"""The first step: a live session's amplifier, participant and model, or work on recordings."""

import contextlib
from collections.abc import Collection, Iterator
from pathlib import Path

from PySide6.QtWidgets import (
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QMenu,
    QPushButton,
    QTabWidget,
    QWidget,
)

from bci_online.errors import UserError
from bci_online.files.history import known_participants
from bci_online.files.study import cap_labels, checked, load_settings, merged, write_study
from bci_online.gui.data_folder import DataFolderBar
from bci_online.gui.fields import Choice
from bci_online.gui.known import EarlierCard, going_on, query_id
from bci_online.gui.model_choice import ModelChoice
from bci_online.gui.more_settings import MoreSettings
from bci_online.gui.replay import ReplayForm
from bci_online.gui.streams import AmplifierCard, handle
from bci_online.gui.tools import ToolsForm
from bci_online.gui.widgets import Card, Send, button, choose_files, column, label, row, tell
from bci_online.gui.wording import in_window
from bci_online.runtime.model_choice import calibration_for, open_model
from bci_online.session.messages import Connect, Streams, View, WorkIn
from bci_online.session.settings import ANONYMOUS, Settings

_STUDY_FILES = "Study files (*.toml)"
_TASKS = {
    "cues": "Cues: imagine each movement, then see the decision",
    "targets": "Targets: steer a cursor, for points",
    "self-paced": "Self-paced: commands at will, without a score",
    "prompted": "Prompted: self-paced, with prompts to score it",
}
_CALIBRATIONS = {
    "unlabeled": "Unlabeled (recommended)",
    "labeled": "Labeled: also learn from the cues",
    "none": "None: use the model as it is",
}


class LiveForm(QWidget):
    """Edits the settings that change most. ``study`` holds the others, from the study file."""

    def __init__(self, send: Send) -> None:
        super().__init__()
        self._send = send
        self.study = Settings()
        self._in_sight = Streams((), ())
        self._set_aside: Settings | None = None  # the form, while it shows one person's settings
        self.amplifier = AmplifierCard()
        self.participant = QLineEdit(placeholderText="such as P01; otherwise anonymous")
        self._ids = QMenu(self)
        self._ids.triggered.connect(lambda action: self.participant.setText(action.text()))
        self._known = QPushButton("&Known")
        self._known.setMenu(self._ids)
        caption = label("&Participant")
        caption.setBuddy(self.participant)
        self.task, self.calibration = Choice(_TASKS), Choice(_CALIBRATIONS)
        self.model = ModelChoice(offer_none=True)
        self.more = MoreSettings(self)
        self.summary = label("", "muted", wrap=True)
        self.earlier = EarlierCard(self._go_on)
        self._origin = label("none", "muted", wrap=True)
        self.error = label("", "alarm", wrap=True)
        self.error.hide()
        self.start = button("&Connect and check the cap", self._connect, primary=True)
        files = (button("&Open…", self._ask_study), button("Sa&ve…", self._ask_save))
        form = QFormLayout(verticalSpacing=9)
        form.addRow(caption, row((self.participant, 1), self._known))
        form.addRow("Study file", row(*files, (self._origin, 1)))
        form.addRow("&Task", self.task)
        form.addRow("&Model", self.model)
        form.addRow("Cali&bration", self.calibration)
        more = row(button("More sett&ings…", self.more.open), (self.summary, 1))
        choices = Card(label("Session", "heading"), form, more, None)
        session = column((choices, 1), (self.earlier, 100))
        rehearse = button("Re&hearse", self._rehearse)
        hint = label("A rehearsal has a simulated participant, and sends nothing.", "muted")
        actions = row(None, hint, rehearse, self.start)
        self.setLayout(column((row((self.amplifier, 2), (session, 3)), 1), self.error, actions))
        self.start.setEnabled(False)
        self.amplifier.changed.connect(lambda: self.start.setEnabled(self.amplifier.ready))
        self.participant.returnPressed.connect(self.start.click)
        self.participant.textChanged.connect(self._change_participant)
        self.model.chosen.connect(self._suit_calibration)
        self.more.finished.connect(lambda: self.summary.setText(self.more.summary()))
        self.fill(self.study)

    def fill(self, settings: Settings) -> None:
        """Show these settings."""
        if settings.participant not in (ANONYMOUS, self.participant.text()):
            self.participant.setText(settings.participant)
        self.study = settings
        self.task.select("prompted" if settings.prompts else settings.task_name)
        self.model.select(settings.model)
        self.calibration.select(settings.calibration)
        if settings.model != "none":
            self._suit_calibration(settings.model, settings.model_fields_set)
        self.amplifier.fill(settings)
        self.more.fill(settings)
        self.summary.setText(self.more.summary())

    def settings(self) -> Settings:
        """Return what the form says, checked."""
        task = self.task.currentData()
        own = {
            "participant": self.participant.text().strip() or ANONYMOUS,
            "task": "targets" if task == "targets" else "cues",
            "self_paced": task in ("self-paced", "prompted"),
            "prompts": task == "prompted",
            "model": self.model.source,
            "calibration": self.calibration.currentData(),
        }
        entered = own | self.amplifier.table() | self.more.table()
        if (cap := entered["cap"]) != self.study.cap:
            entered["labels"] = cap_labels(cap) if cap else ()
        return checked(Settings, merged(self.study.model_dump(), entered))

    def show_streams(self, streams: Streams) -> None:
        """List the streams in sight."""
        before, self._in_sight = self._in_sight, streams
        if streams.eeg != before.eeg:
            self.amplifier.show_streams(streams.eeg)
        if streams != before:
            markers = [handle(stream, streams.markers) for stream in streams.markers]
            self.more.show_sources(markers, [handle(one, streams.eeg) for one in streams.eeg])

    def look_at_folder(self) -> None:
        """Show who has been here, as the data folder now has it."""
        self._ids.clear()
        for participant in known_participants():
            self._ids.addAction(participant)
        self._known.setVisible(not self._ids.isEmpty())
        self.earlier.show_participant(self.participant.text())

    def forget_out(self) -> None:
        """Number the next session's folder, whichever folder the command line named."""
        self.study = self.study.model_copy(update={"out": None})

    def use_model(self, path: str) -> None:
        """Choose a model, with the calibration that suits it."""
        self.model.select(path)
        self._suit_calibration(path)

    def next_participant(self) -> None:
        """Keep the study's settings, but not the last person's name, calibration or history."""
        self.participant.clear()
        self.forget_out()
        with contextlib.suppress(UserError):
            if open_model(Settings(model=self.model.source or "none")).target:
                self.model.select(Settings().model)
                self.calibration.select(Settings().calibration)

    def _change_participant(self, text: str) -> None:
        self.earlier.show_participant(text)
        if settings := self._set_aside:  # one person's arm and model must not pass to the next
            self._set_aside = None
            self.fill(settings.model_copy(update={"participant": ANONYMOUS, "stream": None}))
            self._origin.setText(self._origin_set_aside)

    def _go_on(self, last: Settings) -> None:
        with self._telling():
            today = self.settings()
            self.fill(going_on(last, today).model_copy(update={"participant": ANONYMOUS}))
            if self._set_aside is None:
                self._set_aside, self._origin_set_aside = today, self._origin.text()
            self._origin.setText(f"The settings of {today.participant}'s last session")

    def _suit_calibration(self, name: str, given: Collection[str] = ()) -> None:
        """Use a saved calibration as it is, as ``run`` does, and calibrate any other model."""
        if name == "none":
            self.calibration.select("labeled")
            return
        settings = self.study.model_copy(update={"model": name, "borrow_calibration": True})
        kind: str = settings.calibration
        with contextlib.suppress(UserError):  # Connect says what is wrong with it
            kind = calibration_for(open_model(settings), settings, given)
        self.calibration.select(kind)

    @contextlib.contextmanager
    def _telling(self) -> Iterator[None]:
        self.error.hide()
        try:
            yield
        except UserError as error:
            tell(self.error, in_window(str(error)))

    def _ask_study(self) -> None:
        mode = QFileDialog.FileMode.ExistingFiles
        choose_files(self, "Open a study file", self._load, _STUDY_FILES, Path("configs"), mode)

    def _load(self, *paths: Path) -> None:
        with self._telling():
            settings = load_settings(paths, {})
            self._set_aside = None
            self.fill(settings)
            self._origin.setText(", ".join(path.name for path in paths))

    def _ask_save(self) -> None:
        mode = QFileDialog.FileMode.AnyFile
        choose_files(self, "Save the study file", self._save, _STUDY_FILES, mode=mode)

    def _save(self, path: Path) -> None:
        with self._telling():
            write_study(self.settings(), path)
            self._origin.setText(path.name)

    def _rehearse(self) -> None:
        with self._telling():
            self._send(Connect(self.settings(), rehearse=True))

    def _connect(self) -> None:
        with self._telling():
            request = Connect(self.settings())
            participant = request.settings.participant
            query_id(self, participant, self.participant.setText, lambda: self._send(request))


class SetupPage(QWidget):
    """The ways to begin, and the data folder that they share."""

    def __init__(self, send: Send) -> None:
        super().__init__()
        self._send = send
        self.live, self.replay = LiveForm(send), ReplayForm(send)
        self.tools = ToolsForm(lambda: self.live.study, self.live.use_model)
        self.tabs = QTabWidget()
        self.tabs.addTab(self.live, "&Live session")
        self.tabs.addTab(self.replay, "&Replay a recording")
        self.tabs.addTab(self.tools, "Stud&y tools")
        self.folder = DataFolderBar()
        self.folder.moved.connect(self._move)
        self.setLayout(column((self.tabs, 1), self.folder))
        self.setMaximumSize(1100, 680)
        self._filled = False

    def show_view(self, view: View) -> None:
        """Start from the program's settings. After that the form keeps what was entered."""
        if not self._filled:
            self._filled = True
            self.live.fill(view.settings)

    @property
    def replaying(self) -> bool:
        """Whether a replay is what was asked for last."""
        return self.tabs.currentWidget() is self.replay

    def _move(self, folder: Path) -> None:
        self._send(WorkIn(folder))
        self.live.forget_out()
        self.live.look_at_folder()
