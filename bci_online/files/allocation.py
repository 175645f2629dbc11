"""A blinded study's allocation file: each ID's group, and whether its feedback is sham."""

import csv
import re
from pathlib import Path

from bci_online.errors import UserError
from bci_online.session.settings import Settings

_COLUMNS = ("participant", "group", "sham")
_ANSWERS = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(
    ("no", "n", "false", "0"), False
)
_MAX_BYTES = 1_000_000


def allocated(settings: Settings) -> Settings:
    """Return the settings with the participant's arm. No message gives anyone's away."""
    if settings.allocation is None:
        return settings
    path = Path(settings.allocation).expanduser()
    rows = _rows(path)
    wanted = settings.participant.casefold()
    own = [(n, row) for n, row in rows if row[0].casefold().removeprefix("sub-") == wanted]
    if len(own) != 1:
        raise UserError(
            f"{path} has {len(own)} rows for {settings.participant}, and needs one. "
            "Check the ID: a spreadsheet drops the zeros of one such as 007."
        )
    ((line, (_, group, sham)),) = own
    if not group or sham.casefold() not in _ANSWERS:
        raise UserError(f"Line {line} of {path} needs a group, and yes or no under sham.")
    return settings.model_copy(update={"group": group, "sham": _ANSWERS[sham.casefold()]})


def _rows(path: Path) -> list[tuple[int, list[str]]]:
    """Return each line's number and its three cells, wherever the header is."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise UserError(f"{path} is over 1 MB, so it is not an allocation file.")
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise UserError(f"{path} can't be read: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    for start, line in enumerate(lines):
        delimiter = (re.findall("[,;\t]", line) or ",")[0]
        header = [
            cell.strip().casefold() for cell in next(csv.reader([line], delimiter=delimiter), [])
        ]
        if set(_COLUMNS) <= set(header):
            table = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
            padded = (row + [""] * len(header) for row in table)
            cells = ([row[header.index(name)].strip() for name in _COLUMNS] for row in padded)
            return list(enumerate(cells, start + 2))
    raise UserError(f"{path} needs a header with the columns {', '.join(_COLUMNS)}.")
