"""A session's folder, and the results in it."""

import re
import shutil
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from bci_online.decoders.model_file import MODEL_SUFFIX
from bci_online.eeg.header import StreamHeader
from bci_online.errors import UserError
from bci_online.files.tables import csv_bytes
from bci_online.files.xdf_format import stamped_sample
from bci_online.session.events import Trial
from bci_online.session.settings import Settings

_RECORDINGS = "recordings"
RECORDING = "eeg.xdf"
PREDICTIONS = "predictions.csv"
SELECTIONS = "selections.csv"
SUMMARY = "summary.json"
LOG = "session.log"
SOURCE_MODEL = f"source{MODEL_SUFFIX}"
CALIBRATED_MODEL = f"calibrated{MODEL_SUFFIX}"


def claim_folder(settings: Settings, prefix: str = "ses") -> Path:
    """Make a folder for one session. Creating its log is what claims it, so no two can share."""
    parent = Path(_RECORDINGS, f"sub-{settings.participant}")
    try:
        if settings.out is not None:
            folder = Path(settings.out).expanduser()
            if _claim(folder):
                return folder
            raise UserError(
                f"{folder} already holds a session, and is never overwritten. Give another --out."
            )
        taken = (re.fullmatch(rf"{prefix}-(\d+)", path.name) for path in parent.glob("*"))
        first = max((int(match[1]) for match in taken if match), default=0) + 1
        return next(filter(_claim, (parent / f"{prefix}-{number:03}" for number in count(first))))
    except OSError as error:
        raise UserError(
            f"The folder {settings.out or parent} can't be written: {error.strerror}. "
            "Give another with --out."
        ) from None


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
    folder = Path(settings.out or _RECORDINGS).expanduser().absolute()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    sample = stamped_sample(header.sample_format, len(header.channels))
    return shutil.disk_usage(existing).free / (sample.itemsize * header.rate * 60)


def predictions_csv(trials: Sequence[Trial], classes: Sequence[str]) -> bytes:
    """Return one row per cue."""
    columns = ("run", "trial", "onset_s", "phase", "label", "prediction", "status")
    rows = (
        (
            *(trial.run, trial.trial, round(trial.onset_s, 4), trial.phase, trial.label),
            *(trial.prediction, trial.status, *(trial.probabilities or [None] * len(classes))),
        )
        for trial in trials
    )
    header = (*columns, *(f"p_{name}" for name in classes))
    return csv_bytes(header, rows)
