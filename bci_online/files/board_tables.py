"""The text files of the OpenBCI GUI, BrainFlow and Unicorn Recorder."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bci_online.eeg.counter import PacketCounter
from bci_online.eeg.header import Channel
from bci_online.eeg.inputs import Samples
from bci_online.errors import UserError
from bci_online.files.array_recording import ArrayRecording
from bci_online.files.board_layout import board_called, board_key, known_boards
from bci_online.files.number_table import NumberTable, opening
from bci_online.files.study import cap_labels

TABLE_SUFFIXES = (".txt", ".csv", ".tsv")
_UNIX_SECONDS, _UNIX_MILLISECONDS = 1e8, 1e11
_PAUSE_S = 1.5  # more than a burst, and than a stamp that a spreadsheet has rounded
_RATE_TOLERANCE = 0.15
_FEWEST_COLUMNS = 7
_UNICORN_RATE, _UNICORN_CHANNELS, _UNICORN_STAMP = 250.0, 8, 17


def is_openbci(path: Path) -> bool:
    """Whether a text file says that the OpenBCI GUI wrote it."""
    return "%openbci raw" in opening(path)[0][:1000].lower()


def is_only_numbers(path: Path) -> bool:
    """Whether a table could be an amplifier's, and is not a list of people or of results."""
    try:
        first = NumberTable(path).first
    except UserError:
        return False
    return len(first) >= _FEWEST_COLUMNS and None not in first


def open_table(path: Path, board: str | None) -> ArrayRecording:
    """Open OpenBCI's text, which describes itself, or a table that ``board`` wrote."""
    table = NumberTable(path)
    if is_openbci(path):
        return _openbci(table)
    if not board:
        raise UserError(
            f"{path} is a table that doesn't say what made it. If BrainFlow or Unicorn Recorder "
            "did, name the amplifier, such as --board cyton or --board unicorn."
        )
    if board_key(board) == "unicorn" and not _is_stamp(table, _UNICORN_STAMP):
        return _unicorn(table)
    return _brainflow(table, board)


def _openbci(table: NumberTable) -> ArrayRecording:
    said = dict(re.findall(r"%(sample rate|number of channels) *= *(\d+)", table.notes.lower()))
    if not (rate := float(said.get("sample rate", 0))):
        raise UserError(
            f"{table.path} has lost its line such as %Sample Rate = 250 Hz. Restore it."
        )
    if names := table.names:
        exg = (re.fullmatch(r"e[xe]g[ _]channel[ _](\d+)", name) for name in names)
        places = {int(name[1]): column for column, name in enumerate(exg) if name}
        if not places or max(places) - min(places) >= len(places):
            raise UserError(f"{table.path} lacks columns named EXG Channel 0, 1... Restore them.")
        eeg = [places[number] for number in sorted(places)]
        others = [_named(names, one) for one in ("sample.?index", "timestamp", "marker.*")]
    else:  # until version 5: the counter, the EEG, three of motion, and perhaps the time
        n_numbers = len([*table.first, None][: [*table.first, None].index(None)])
        fitting = next((count for count in (16, 8) if count < n_numbers), 4)
        eeg = list(range(1, 1 + min(n_numbers, int(said.get("number of channels", fitting)))))
        last = len(table.first) - 1
        others = [0, last if _is_stamp(table, last) else None, None]
    return _read(table, rate, [""] * len(eeg), eeg, others)


def _brainflow(table: NumberTable, name: str) -> ArrayRecording:
    board = board_called(name)
    if None in table.first:
        table.read([table.first.index(None)])  # which says what is wrong with that cell
    fitting = [
        one.name
        for one in known_boards().values()
        if one.n_columns == len(table.first) and _is_stamp(table, one.stamp)
    ]
    if board.name not in fitting:
        raise UserError(
            f"{table.path} has {len(table.first)} columns, and BrainFlow writes {board.n_columns} "
            f"for {board.name}, with Unix time in column {board.stamp + 1}. "
            f"The file fits {', '.join(fitting) or 'no board'}. Check --board."
        )
    labels = [""] * len(board.eeg) if board.own_wiring else board.labels
    return _read(table, board.rate, labels, board.eeg, [board.counter, board.stamp, board.marker])


def _unicorn(table: NumberTable) -> ArrayRecording:
    """Any of the columns after the EEG may be switched off, and so may their names."""
    eeg: Sequence[int | None] = range(_UNICORN_CHANNELS)
    if names := table.names:
        eeg = [_named(names, f"eeg.?{n + 1}") for n in range(_UNICORN_CHANNELS)]
        others = [_named(names, one) for one in ("cnt|counter", "valid.*", "status|trig.*")]
    elif len(table.first) >= _UNICORN_CHANNELS:
        others = _unicorn_columns(table.read(range(len(table.first))))
    if None in eeg or len(table.first) < _UNICORN_CHANNELS:
        raise UserError(f"{table.path} lacks a Unicorn's columns EEG 1 to EEG 8. Check --board.")
    values, (counter, valid, marker) = _columns(table, [n for n in eeg if n is not None], others)
    if valid is not None:
        values[valid == 0] = np.nan
    return _recording(table, _UNICORN_RATE, cap_labels("unicorn"), values, counter, None, marker)


def _unicorn_columns(rows: np.ndarray) -> list[int | None]:
    """Tell the counter, the validation indicator and the trigger by their values."""
    counter = valid = marker = None
    for column in range(_UNICORN_CHANNELS, rows.shape[1]):
        values = rows[:, column]
        if counter is None and (np.diff(values) == 1).sum() > len(values) / 2:
            counter = column
        elif valid is None and np.isin(values, (0, 1)).all() and values.mean() > 0.5:
            valid = column
        elif column == rows.shape[1] - 1 and (values % 1 == 0).all() and (values == 0).any():
            marker = column
    return [counter, valid, marker]


def _named(names: list[str], pattern: str) -> int | None:
    return next((n for n, name in enumerate(names) if re.fullmatch(pattern, name)), None)


def _is_stamp(table: NumberTable, column: int) -> bool:
    return column < len(table.first) and (table.first[column] or 0) > _UNIX_SECONDS


def _columns(
    table: NumberTable, eeg: Sequence[int], others: Sequence[int | None]
) -> tuple[np.ndarray, list[np.ndarray | None]]:
    """Return the EEG, and each of the other columns that the table has."""
    columns = [*eeg, *(column for column in others if column is not None)]
    rows = table.read(columns)
    return rows[:, : len(eeg)], [None if n is None else rows[:, columns.index(n)] for n in others]


def _read(
    table: NumberTable,
    rate: float,
    labels: Sequence[str],
    eeg: Sequence[int],
    others: Sequence[int | None],
) -> ArrayRecording:
    values, (counter, clock, marker) = _columns(table, eeg, others)
    return _recording(table, rate, labels, values, counter, clock, marker)


def _recording(
    table: NumberTable,
    rate: float,
    labels: Sequence[str],
    values: np.ndarray,
    counter: np.ndarray | None,
    clock: np.ndarray | None,
    marker: np.ndarray | None,
) -> ArrayRecording:
    """Space the samples evenly, but for what the counter has lost and the clock has paused."""
    stamps = _numbers(counter, len(values)) / rate
    elapsed = 0.0
    if clock is not None:
        steps = np.nan_to_num(np.diff(clock, prepend=clock[0]), posinf=0, neginf=0)
        steps /= 1000 if clock[0] > _UNIX_MILLISECONDS else 1
        pauses = steps - np.diff(stamps, prepend=0)
        stamps += np.cumsum(np.where(pauses > _PAUSE_S, pauses, 0))
        elapsed = steps.sum()
    channels = tuple(Channel(label, "microvolts") for label in labels)
    codes = {} if marker is None else {"Marker": np.nan_to_num(marker)}
    recording = ArrayRecording(table.path, rate, channels, Samples(stamps, values), codes)
    if elapsed > 0 and abs(stamps[-1] - elapsed) > _RATE_TOLERANCE * elapsed + _PAUSE_S:
        recording.warn(
            f"{table.path} took {elapsed:.0f} s by its time stamps, but {stamps[-1]:.0f} s at "
            f"{rate:g} Hz. If that is not its rate, the score is wrong. Check --board."
        )
    if table.cut_off:
        recording.warn(f"{table.path} ends inside a row. All before it is read.")
    return recording


def _numbers(counter: np.ndarray | None, count: int) -> np.ndarray:
    """Number the samples by a counter of single samples, or else as they come."""
    if counter is not None and np.isfinite(counter).all():
        for step in (1, 2):
            if (np.diff(counter) == step).sum() > 0.8 * count:
                return PacketCounter(step, 256 if counter.max() in (254, 255) else None)(counter)
    return np.arange(count, dtype=float)
