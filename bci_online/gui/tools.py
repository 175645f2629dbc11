"""What is done with a study's recordings: training, validation, its report and its export."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QCheckBox, QFileDialog, QFormLayout, QLineEdit, QWidget

from bci_online.errors import UserError
from bci_online.files.folder import RECORDINGS
from bci_online.files.history import any_blinded
from bci_online.files.study import checked, write_study
from bci_online.gui.events import EventsField
from bci_online.gui.fields import BoardChoice, CapChoice, Choice, classes_field
from bci_online.gui.job import JobCard
from bci_online.gui.widgets import (
    Card,
    button,
    choose_files,
    column,
    confirm,
    label,
    open_outside,
    row,
    tell,
    with_button,
)
from bci_online.gui.wording import in_window
from bci_online.session.settings import Settings

_DECODERS = {
    "windowed-sp-mdm": "Windowed SP-MDM",
    "sp-mdm": "SP-MDM",
    "mdm": "MDM",
    "tangent": "Tangent space",
    "csp-lda": "CSP and LDA",
    "spd-mani-net": "SPD-Mani-Net",
    "spd-mani-net-reg": "SPD-Mani-Net, regularised",
}
_PROTOCOLS = {
    "cross-subject": "Cross-subject: on a new person",
    "cross-session": "Cross-session: on a person's later days",
    "pooled": "Pooled: everyone's first day, on later days",
    "within-session": "Within each session",
}
_CONTROLS = {
    "bids": "Export folder",
    "board": "Written by",
    "decoder": "Decoder",
    "exclude": "Leave out",
    "out": "File name",
    "protocol": "Validation",
    "rest": "Keep rest",
    "simulated": "Use rehearsals too",
}
_FROM_THE_STUDY_FILE = {"channels", "drop", "band", "window", "stream", "markers"}
_FOLDER = QFileDialog.FileMode.Directory


def _first_markers(folder: Path, board: str | None, stop: threading.Event) -> Iterator[str]:
    """Yield the first person's markers, which are as a rule everyone's."""
    from bci_online.offline.folders import folder_catalogue

    for _, opened in next(iter(folder_catalogue(folder, board).people.values()))():
        if not stop.is_set():
            yield from opened().markers(Settings()).elements()


class ToolsForm(QWidget):
    """``study`` gives the opened study file's settings, and ``use`` takes a trained model."""

    def __init__(self, study: Callable[[], Settings], use: Callable[[str], None]) -> None:
        super().__init__()
        self._study, self._use = study, use
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.recordings = QLineEdit(placeholderText="those in the data folder")
        self.decoder, self.protocol = Choice(_DECODERS), Choice(_PROTOCOLS)
        self.classes = classes_field("all that are cued")
        self.events = EventsField(
            lambda stop: _first_markers(self._folder(), self.board.currentData(), stop)
        )
        self.cap = CapChoice("As the recordings name it")
        self.board = BoardChoice("The files say which amplifier")
        self.exclude = QLineEdit(placeholderText="people, such as sub-P03, sub-P07")
        self.rest = QCheckBox("&Keep rest, for a model that is used self-paced")
        self.simulated = QCheckBox("Use re&hearsals too")
        folder = with_button(self.recordings, "Choose…", self._ask_recordings)
        where = QFormLayout()
        where.addRow("Record&ings", folder)
        form = QFormLayout(verticalSpacing=9)
        form.addRow("&Decoder", self.decoder)
        form.addRow("Cl&asses", self.classes)
        form.addRow("Cue &markers", self.events)
        form.addRow("Ca&p", self.cap)
        form.addRow("&Written by", self.board)
        form.addRow("Leave &out", self.exclude)
        form.addRow("Validatio&n", self.protocol)
        form.addRow("", self.rest)
        form.addRow("", self.simulated)
        report = button("&Study report", self._ask_report)
        export = button("E&xport as BIDS…", self._ask_export)
        train, validate = button("&Train…", self._ask_model), button("&Validate", self._validate)
        self._actions = (report, export, train, validate)
        self.job = JobCard(self._show_busy)
        results = Card(label("Study", "heading"), where, row(None, report, export))
        models = Card(label("Models", "heading"), form, row(None, train, validate), None)
        self.setLayout(row((column(results, (models, 1)), 1), (self.job, 1)))

    def _folder(self) -> Path:
        return Path(self.recordings.text().strip() or RECORDINGS).absolute()

    def _show_busy(self, busy: bool) -> None:
        for action in self._actions:
            action.setEnabled(not busy)

    def _ask_recordings(self) -> None:
        title = "Choose a folder with one subfolder per person"
        choose_files(self, title, lambda path: self.recordings.setText(str(path)), mode=_FOLDER)

    def _ask_model(self) -> None:
        mode = QFileDialog.FileMode.AnyFile
        choose_files(self, "Save the model as", self._train, "Models (*.bcimodel)", mode=mode)

    def _ask_export(self) -> None:
        choose_files(self, "Export folder: empty, or a BIDS data set", self._export, mode=_FOLDER)

    def _train(self, path: Path) -> None:
        def done() -> None:
            self._use(str(path))
            self.job.state.setText(f"Training is done. The live session's model is {path.name}.")

        self._fit("Training", "train", path, {"rest": self.rest.isChecked()}, done)

    def _validate(self) -> None:
        protocol = self.protocol.currentData()
        # One folder for one question, so that a cancelled validation resumes.
        name = f"{self._folder().name}_{self.decoder.currentData()}_{protocol}"
        out = Path("validation", name).absolute()
        self._fit("Validation", "validate", out, {"protocol": protocol}, lambda: open_outside(out))

    def _fit(
        self, title: str, command: str, out: Path, own: dict[str, Any], done: Callable[[], object]
    ) -> None:
        study, config = self._study(), Path(self._scratch.name, "study.toml")
        offline = {"decoders": self.decoder.currentData(), "simulated": self.simulated.isChecked()}
        if exclude := self.exclude.text().strip():
            offline["exclude"] = exclude
        table = study.model_dump(include=_FROM_THE_STUDY_FILE) | {
            "classes": self.classes.currentText().strip() or (),
            "events": self.events.value(),
            "board": self.board.currentData(),
            "cap": self.cap.currentData(),
            "offline": study.offline | offline | own,
        }
        try:
            write_study(checked(Settings, table), config)
        except UserError as error:
            tell(self.job.error, in_window(str(error), _CONTROLS))
            return
        arguments = [command, str(self._folder()), "--config", str(config), "--out", str(out)]
        self.job.run(title, arguments, _CONTROLS, done)

    def _ask_report(self) -> None:
        if any_blinded(self._folder()):
            question = "This study is blinded, and its report names each person's arm."
            confirm(self, question, "&Unblind and open", self._report)
        else:
            self._report()

    def _report(self) -> None:
        folder = self._folder()
        arguments = ["report", str(folder)]
        self.job.run(
            "The report", arguments, _CONTROLS, lambda: open_outside(folder / "report.html")
        )

    def _export(self, root: Path) -> None:
        arguments = ["export", str(self._folder()), "--bids", str(root)]
        self.job.run("The export", arguments, _CONTROLS, lambda: open_outside(root))
