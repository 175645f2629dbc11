"""Opening a recording of any format."""

import re
from pathlib import Path

from bci_online.errors import UserError
from bci_online.files.base import Recording
from bci_online.files.bci2000 import is_bci2000, open_bci2000
from bci_online.files.board_tables import TABLE_SUFFIXES, is_only_numbers, is_openbci, open_table
from bci_online.files.xdf_foreign import XdfRecording
from bci_online.files.xdf_format import SESSION_ELEMENT
from bci_online.files.xdf_reader import PACKED_SUFFIXES, XdfFile
from bci_online.files.xdf_session import SessionRecording

RECORDING_SUFFIXES = (
    *(".xdf", ".edf", ".bdf", ".gdf", ".vhdr", ".fif", ".fif.gz", ".set"),
    *(".cnt", ".cdt", ".mff", ".nxe", *PACKED_SUFFIXES),
)
_BACKUP = re.compile(r"(.*)_old\d+(\.xdf)", re.IGNORECASE)


def superseded_by(path: Path) -> Path | None:
    """Return the run whose false start this is, if it has the name that LabRecorder gives those."""
    parts = _BACKUP.fullmatch(path.name)
    return path.with_name(parts[1] + parts[2]) if parts else None


def is_recording(path: Path, board: str | None = None) -> bool:
    """Whether a file among others is a recording. Some endings are also those of other files."""
    if path.name.lower().endswith(RECORDING_SUFFIXES):
        return True
    if not path.is_file():
        return False
    if path.suffix.lower() in TABLE_SUFFIXES:
        return is_openbci(path) or (bool(board) and is_only_numbers(path))
    return path.suffix.lower() == ".dat" and is_bci2000(path)


def open_recording(path: Path | str, board: str | None = None) -> Recording:
    """Open a recording. A session's folder means its XDF, and ``board`` says what wrote a table."""
    path = Path(path)
    if (path / "eeg.xdf").is_file():
        path = path / "eeg.xdf"
    if not path.exists():
        raise UserError(f"There is no file {path}. Check the path.")
    if path.suffix.lower() in TABLE_SUFFIXES:
        return open_table(path, board)
    if path.suffix.lower() == ".dat" and is_bci2000(path):
        return open_bci2000(path)
    if not path.name.lower().endswith((".xdf", *PACKED_SUFFIXES)):
        from bci_online.files.raw import RawRecording  # MNE is slow to import

        return RawRecording.open(path)
    file = XdfFile(path)
    own = f"<{SESSION_ELEMENT}>" in file.header_xml
    return SessionRecording(file) if own else XdfRecording(file)
