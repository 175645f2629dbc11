"""What the set-up shows of a participant who has been here before."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHeaderView, QMessageBox, QWidget

from bci_online.files.history import Earlier, earlier_sessions, lookalikes
from bci_online.gui.widgets import Card, Table, button, label, row
from bci_online.runtime.model_choice import latest_model, named_file
from bci_online.session.settings import Settings

# Today's to say, whatever they were last time.
_NOT_CARRIED_OVER = ("participant", "send", "publish", "out", "duration", "borrow_calibration")


def going_on(last: Settings, today: Settings) -> Settings:
    """Return a participant's last settings, with their latest model if they have one."""
    changes = {key: getattr(today, key) for key in _NOT_CARRIED_OVER}
    changes["timing"] = last.timing.model_copy(update={"seed": today.timing.seed})
    changes["allocation"] = today.allocation or last.allocation
    if not last.records_only and latest_model(today) != "starter":
        calibration = "unlabeled" if last.calibration == "none" else last.calibration
        changes |= {"model": "last", "calibration": calibration}
        changes |= dict.fromkeys(("decoder", "band", "window"))  # the model has its own
    if named_file(last):  # only the user can name a file of code to run
        changes["decoder"] = named_file(today)
    return last.model_copy(update=changes)


def _result(session: Earlier) -> str:
    if session.carried_out is not None:
        return f"{session.carried_out:.0%} of prompts carried out"
    if session.hits is not None:
        best = f", best block {session.best_points} points" if session.best_points else ""
        return f"{session.hits} of {session.n_scored} hit{best}"
    if session.accuracy is None:
        return "not scored"
    return f"{session.accuracy:.0%} of {session.n_scored} correct"


class EarlierCard(Card):
    """A participant's sessions, newest first. It is hidden while they have none."""

    def __init__(self, go_on: Callable[[Settings], None]) -> None:
        self.table = Table("Session", "Date", "Task", "Result")
        self.table.setAccessibleName("Earlier sessions")
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.horizontalHeader().setStretchLastSection(True)
        self._title = label("", "heading", wrap=True)
        self._sessions: list[Earlier] = []
        offer = button("&Go on from the last session", lambda: go_on(self._sessions[-1].settings))
        super().__init__(row((self._title, 1), offer), (self.table, 1))
        self.hide()

    def show_participant(self, participant: str) -> None:
        """Show the sessions of an ID as it is typed, valid or not."""
        try:
            self._sessions = earlier_sessions(Settings(participant=participant))
        except ValueError:
            self._sessions = []
        count = len(self._sessions)
        self._title.setText(f"{count} earlier session{'s' * (count != 1)}")
        self.table.setRowCount(count)
        for line, session in enumerate(reversed(self._sessions)):
            name = session.folder.name + ", simulated" * session.simulated
            cells = (name, f"{session.started:%Y-%m-%d %H:%M}", session.task, _result(session))
            for place, cell in enumerate(cells):
                self.table.put(line, place, f"{cell}  ")
        self.setVisible(bool(count))


def query_id(
    parent: QWidget, participant: str, correct: Callable[[str], None], go_ahead: Callable[[], None]
) -> None:
    """Go ahead, unless the ID looks like a slip for a known one and the operator says it is."""
    if not (others := lookalikes(participant)):
        go_ahead()
        return
    question = f"{participant} is new, but {' and '.join(others)} has been here. Who is this?"
    box = QMessageBox(parent, text=question, textFormat=Qt.TextFormat.PlainText)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    for other in others:
        same = box.addButton(f"It is {other}", QMessageBox.ButtonRole.AcceptRole)
        same.clicked.connect(lambda _=False, other=other: correct(other))
    # Windows would put two IDs that differ only by case into one folder.
    if participant.casefold() not in map(str.casefold, others):
        box.addButton("Someone &new", QMessageBox.ButtonRole.AcceptRole).clicked.connect(go_ahead)
    box.open()
