"""A session's folder, and the tables in it."""

import csv
import io
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from bci_online.decoders.model_file import MODEL_SUFFIX
from bci_online.eeg.header import StreamHeader
from bci_online.errors import UserError
from bci_online.files.xdf_format import stamped_sample
from bci_online.session.events import Trial
from bci_online.session.settings import Settings

RECORDINGS = "recordings"
CALIBRATIONS = "calibration"
CAP_CHECK = "cap-check"  # begins the name of a folder whose session was never started
RECORDING = "eeg.xdf"
PREDICTIONS = "predictions.csv"
SELECTIONS = "selections.csv"
SUMMARY = "summary.json"
LOG = "session.log"
SOURCE_MODEL = f"source{MODEL_SUFFIX}"
CALIBRATED_MODEL = f"calibrated{MODEL_SUFFIX}"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def claim_folder(settings: Settings, prefix: str = "ses") -> Path:
    """Make a folder for one session. Creating its log is what claims it, so no two can share."""
    parent = Path(RECORDINGS, f"sub-{settings.participant}")
    try:
        if settings.out is not None:
            folder = Path(settings.out).expanduser()
            if _claim(folder):
                return folder
            raise UserError(
                f"{folder} already holds a session, and is never overwritten. Give another --out."
            )
        return next(filter(_claim, _later_folders(parent, prefix)))
    except OSError as error:
        raise UserError(
            f"The folder {settings.out or parent} can't be written: {error.strerror}. "
            "Give another with --out."
        ) from None


def set_aside(folder: Path) -> Path:
    """Rename the folder of a session that was never started, so that its number is free again."""
    return folder.rename(next(_later_folders(folder.parent, CAP_CHECK)))


def _later_folders(parent: Path, prefix: str) -> Iterator[Path]:
    taken = (re.fullmatch(rf"{prefix}-(\d+)", path.name) for path in parent.glob("*"))
    first = max((int(match[1]) for match in taken if match), default=0) + 1
    return (parent / f"{prefix}-{number:03}" for number in count(first))


def _claim(folder: Path) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    if any((folder / name).exists() for name in (RECORDING, PREDICTIONS, SUMMARY)):
        return False
    try:
        (folder / LOG).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def minutes_of_space(settings: Settings, header: StreamHeader) -> float:
    """Return how long a recording of this stream the session's disk has room for."""
    folder = Path(settings.out or RECORDINGS).expanduser().absolute()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    sample = stamped_sample(header.sample_format, len(header.channels))
    return shutil.disk_usage(existing).free / (sample.itemsize * header.rate * 60)


def predictions_csv(trials: Sequence[Trial], classes: Sequence[str], outcomes: bool) -> bytes:
    """Return one row per cue."""
    first = ("run", "trial", "onset_s", "phase", "label", "prediction", "status")
    last = ("model", "outcome", "time_to_outcome_s") if outcomes else ("model",)
    rows = (
        (
            *(getattr(trial, name) for name in first),
            *(trial.probabilities or [None] * len(classes)),
            *(getattr(trial, name) for name in last),
        )
        for trial in (replace(one, onset_s=round(one.onset_s, 4)) for one in trials)
    )
    return csv_bytes((*first, *(f"p_{name}" for name in classes), *last), rows)


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[Any]], delimiter: str = ",") -> bytes:
    """Return a table as UTF-8. Text that would be taken for a formula gets a leading ``'``."""
    text = io.StringIO()
    cells = ([_inert(cell) for cell in row] for row in (header, *rows))
    csv.writer(text, delimiter=delimiter).writerows(cells)
    return text.getvalue().encode()


def _inert(cell: Any) -> Any:
    formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if formula else cell
