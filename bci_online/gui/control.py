"""How well self-paced control went."""

from bci_online.gui.widgets import Card, Table, curve_with_today, label, plot, row, tell
from bci_online.session.control_scores import ControlScore
from bci_online.session.messages import View


def counted(number: int, noun: str) -> str:
    """Return ``1 command``, ``2 commands`` and so on."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _details(score: ControlScore) -> list[str]:
    lines = []
    if score.false_per_minute is not None:
        lines.append(
            f"False commands: {score.false_per_minute:.1f} a minute "
            f"({score.n_false} in {score.rest_minutes:.1f} min of rest)"
        )
    if score.time_to_command_s is not None:
        lines.append(f"Time to command: {score.time_to_command_s:.1f} s (median)")
    if score.n_intentions:
        unanswered = score.n_intentions - score.n_carried_out - score.n_wrong
        lines.append(f"Wrong command: {score.n_wrong}; no command: {unanswered}")
    if score.blind_guessing is not None:
        lines.append(f"Blind guessing would carry out {score.blind_guessing:.0%}")
    return lines


class ControlCard(Card):
    """The share of intentions carried out, or just the commands if nothing was prompted."""

    def __init__(self) -> None:
        self.figure = label("", "figure")
        self.tally = label("", "heading", wrap=True)
        self.details = label("", wrap=True)
        self._remark = label("", "muted", wrap=True)
        super().__init__(row(self.figure, (self.tally, 1)), self.details, self._remark, None)

    def show_view(self, view: View) -> None:
        """Show the score of control."""
        score, over = view.control, view.step == "result"
        if score and score.carried_out is not None:
            self.figure.setText(f"{score.carried_out:.0%}")
            self.tally.setText(f"{score.n_carried_out} of {score.n_intentions} carried out")
        else:
            self.figure.setText(str(view.n_selections))
            self.tally.setText("command" if view.n_selections == 1 else "commands")
        tell(self.details, "\n".join(_details(score)) if score else None)
        if view.threshold is None:
            remark = "Commands need a calibration that has learnt the participant's rest."
        else:
            commands = counted(view.n_selections, "command")
            remark = (
                f"selections.csv lists {commands}. The last threshold was {view.threshold:.2f}."
            )
            if not score:
                remark += " Nothing was prompted, so nothing is scored: run with prompts for that."
        tell(self._remark, remark if over or view.threshold is None else None)


class CurveCard(Card):
    """What other thresholds would have given."""

    def __init__(self) -> None:
        self._plot = plot("False commands a minute of rest", "Carried out (%)")
        self._plot.setYRange(0, 100)
        self.curve, self._today = curve_with_today(self._plot, dot_size=7)
        self.table = Table("Threshold", "Carried out", "False a min")
        self.table.setAccessibleName("Thresholds")
        super().__init__(
            row(label("Other thresholds", "heading"), label("diamond: as it ran", "muted"), None),
            (row((self._plot, 1), (self.table, 1)), 1),
        )
        self._shown: ControlScore | None = None

    def show_score(self, score: ControlScore) -> None:
        """Show the curve over thresholds."""
        if score == self._shown:
            return
        self._shown = score
        self.table.setRowCount(len(score.curve))
        points = []
        for line, (threshold, share, rate) in enumerate(score.curve):
            self.table.put(line, 0, f"{threshold:.1f}")
            self.table.put(line, 1, "" if share is None else f"{share:.0%}")
            self.table.put(line, 2, "" if rate is None else f"{rate:.1f}")
            if share is not None and rate is not None:
                points.append((rate, 100 * share))
        self.curve.setData([rate for rate, _ in points], [share for _, share in points])
        self._today.clear()
        if score.false_per_minute is not None and score.carried_out is not None:
            self._today.setData([score.false_per_minute], [100 * score.carried_out])
        rates = [2, score.false_per_minute or 0, *(rate for rate, _ in points)]
        self._plot.setXRange(0, max(rates), padding=0.05)
