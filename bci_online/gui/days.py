"""Today beside the participant's earlier days."""

from collections.abc import Sequence

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView

from bci_online.files.history import Earlier, earlier_sessions
from bci_online.gui import style
from bci_online.gui.widgets import Card, Table, curve_with_today, label, plot, row
from bci_online.session.messages import View

_MOST_TICKS = 8


def sessions_of(view: View) -> list[Earlier]:
    """Return the sessions to compare a live one with. Rehearsals go only with each other."""
    if view.position is not None:
        return []
    return [one for one in earlier_sessions(view.settings) if one.simulated == view.simulated]


def _share(one: Earlier) -> tuple[float | None, str]:
    """Return the score that the session's task is about, and what it counts."""
    if one.task == "self-paced":
        return one.carried_out, "carried out"
    if one.task == "targets" and one.hits is not None and one.n_scored:
        return one.hits / one.n_scored, f"of {one.n_scored} hit"
    return one.accuracy, f"of {one.n_scored} correct"


class DaysCard(Card):
    """Every session's score, and a curve of those with today's task."""

    def __init__(self) -> None:
        self.table = Table("Session", "Date", "Task", "Score", "Points")
        self.table.setAccessibleName("Sessions")
        self.table.setSelectionBehavior(Table.SelectionBehavior.SelectRows)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.horizontalHeader().setStretchLastSection(True)
        self._plot = plot("Session", "Score (%)")
        self._plot.setYRange(0, 100, padding=0.08)
        self._plot.getAxis("left").setTickSpacing(50, 50)
        self.curve, self._today = curve_with_today(self._plot, dot_size=8)
        super().__init__(
            label("Today and the earlier days", "heading"),
            (row((self.table, 3), (self._plot, 2)), 1),
        )

    def show_sessions(self, sessions: Sequence[Earlier], view: View) -> None:
        """Show the sessions, of which the view's own is today's. Hide if there is no other."""
        own = view.folder.resolve() if view.folder else None
        self.setVisible(any(one.folder.resolve() != own for one in sessions))
        self.table.setRowCount(len(sessions))
        self._today.clear()
        points, numbers = {}, [one.folder.name.removeprefix("ses-") for one in sessions]
        for line, one in enumerate(sessions):
            (share, counts), today = _share(one), one.folder.resolve() == own
            cells = (
                numbers[line],
                "Today" if today else f"{one.started:%Y-%m-%d}",
                one.task,
                "none" if share is None else f"{share:.0%} {counts}",
                "" if one.best_points is None else str(one.best_points),
            )
            for place, text in enumerate(cells):
                cell = self.table.put(line, place, text)
                cell.setBackground(QColor(style.PALE if today else style.PAPER))
            if share is not None and one.task == view.settings.task_name:
                points[line + 1] = 100 * share
                if today:
                    self._today.setData([line + 1], [100 * share])
        self.table.setColumnHidden(4, all(one.best_points is None for one in sessions))
        self.table.scrollToBottom()
        self.curve.setData(list(points), list(points.values()))
        step = 1 + len(sessions) // _MOST_TICKS
        self._plot.getAxis("bottom").setTicks([list(enumerate(numbers, 1))[::step]])
        self._plot.setXRange(0.5, len(sessions) + 0.5, padding=0)
