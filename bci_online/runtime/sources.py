"""Where a live session's inputs come from."""

from collections.abc import Callable

from bci_online.devices.acquisition import connect, connect_markers
from bci_online.devices.boards import BoardReceiver
from bci_online.devices.input_source import InputSource
from bci_online.errors import UserError
from bci_online.session.settings import Settings


def open_sources(settings: Settings, give_up: Callable[[], bool]) -> list[InputSource]:
    """Connect to the EEG, which comes first, and to any stream of markers."""
    if not settings.board:
        if settings.port:
            raise UserError("--port goes with --board. `bci-online boards` lists the boards.")
        eeg, markers = connect(settings.stream, settings.markers, give_up, settings.labels)
        return [eeg, markers] if markers else [eeg]
    if settings.stream:
        raise UserError("The EEG comes from --board or from --stream. Give only one.")
    cues = [connect_markers(settings.markers, give_up)] if settings.markers else []
    return [BoardReceiver(settings.board, settings.port), *cues]


def wiring_question(eeg: InputSource, settings: Settings) -> str | None:
    """Ask for the electrodes' names, if those in the header are only a board's default."""
    if isinstance(eeg, BoardReceiver) and eeg.board.own_wiring and not settings.labels:
        names = ", ".join(filter(None, eeg.header.labels))
        return f"This board takes any wiring. Are its electrodes at {names}?" if names else None
    return None
