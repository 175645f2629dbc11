"""What BrainFlow says about each board, which holds for its live rows and for its files."""

from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from typing import Any

from bci_online.errors import UserError, require_extra

# Boards whose electrodes are loose wires, so that BrainFlow's names are only a default.
_OWN_WIRING = ("cyton", "ganglion", "pieeg", "ntl")


@dataclass(frozen=True)
class Board:
    """A board's rate, and where it has what among its ``n_columns`` values. EEG is in µV."""

    name: str
    number: int
    rate: float
    n_columns: int
    eeg: tuple[int, ...]
    labels: tuple[str, ...]
    counter: int
    stamp: int
    marker: int

    @property
    def own_wiring(self) -> bool:
        """Whether only the user knows where each electrode is."""
        return self.name.startswith(_OWN_WIRING)


@cache
def brainflow() -> Any:
    """Return BrainFlow's module for boards, with its library loaded and quiet."""
    require_extra("brainflow", "boards", "--board")
    from brainflow import board_shim

    # It asks for the files of a module, which Python 3.11 gives only for a package.
    board_shim.files = lambda _: files("brainflow")
    try:
        board_shim.BoardShim.disable_board_logger()
    except OSError as error:
        raise UserError(
            f"BrainFlow's library can't be loaded on this computer ({error}). Build BrainFlow "
            "from its source, or use the amplifier's LSL connector."
        ) from None
    return board_shim


@cache
def known_boards() -> dict[str, Board]:
    """Return the boards that have two EEG channels or more, by name."""
    library, boards = brainflow(), {}
    for member in library.BoardIds:
        if member is library.BoardIds.NO_BOARD:
            continue
        about = library.BoardShim.get_board_descr(member.value)
        if len(eeg := tuple(about.get("eeg_channels", ()))) < 2:
            continue
        name = member.name.replace("_BOARD", "").lower().replace("_", "-")
        labels = about.get("eeg_names", "").split(",")
        boards[name] = Board(
            name,
            member.value,
            float(about["sampling_rate"]),
            about["num_rows"],
            eeg,
            tuple(labels) if len(labels) == len(eeg) else ("",) * len(eeg),
            *(about[f"{kind}_channel"] for kind in ("package_num", "timestamp", "marker")),
        )
    return boards


def board_key(name: str) -> str:
    """Return ``cyton-daisy`` for BrainFlow's ``CYTON_DAISY_BOARD`` and the like."""
    words = name.lower().replace("_", " ").replace("-", " ").replace("+", " ").split()
    return "-".join(word for word in words if word != "board")


def board_called(name: str) -> Board:
    """Return the board that a user's ``name`` means."""
    boards = known_boards()
    if board := boards.get(board_key(name)):
        return board
    (nearest,) = get_close_matches(board_key(name), boards, n=1, cutoff=0)
    raise UserError(
        f"There is no board {name!r}. Did you mean {nearest!r}? `bci-online boards` lists them."
    )
