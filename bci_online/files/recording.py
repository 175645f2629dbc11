"""Opening a recording of any format."""

import re
from pathlib import Path

from bci_online.errors import UserError
from bci_online.files.base import Recording
from bci_online.files.xdf_foreign import XdfRecording
from bci_online.files.xdf_format import SESSION_ELEMENT
from bci_online.files.xdf_reader import XdfFile
from bci_online.files.xdf_session import SessionRecording

RECORDING_SUFFIXES = (
    *(".xdf", ".edf", ".bdf", ".gdf", ".vhdr", ".fif", ".fif.gz", ".set"),
    *(".cnt", ".cdt", ".mff", ".nxe"),
)
_BACKUP = re.compile(r"(.*)_old\d+(\.xdf)", re.IGNORECASE)


def superseded_by(path: Path) -> Path | None:
    """Return the run whose false start this is, if it has the name that LabRecorder gives those."""
    parts = _BACKUP.fullmatch(path.name)
    return path.with_name(parts[1] + parts[2]) if parts else None


def open_recording(path: Path | str) -> Recording:
    """Open XDF, or anything that ``mne.io.read_raw`` opens. A session's folder means its XDF."""
    path = Path(path)
    if (path / "eeg.xdf").is_file():
        path = path / "eeg.xdf"
    if not path.exists():
        raise UserError(f"There is no file {path}. Check the path.")
    if path.suffix.lower() != ".xdf":
        from bci_online.files.raw import RawRecording  # MNE is slow to import

        return RawRecording.open(path)
    file = XdfFile(path)
    own = f"<{SESSION_ELEMENT}>" in file.header_xml
    return SessionRecording(file) if own else XdfRecording(file)
