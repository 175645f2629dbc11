"""A run of a BIDS data set, whose sidecars name its events and its bad channels."""

import warnings
from pathlib import Path

import mne

from bci_online.errors import UserError
from bci_online.files.edf import Annotation


def has_sidecars(path: Path) -> bool:
    """Whether a file is named as BIDS names EEG, and has tables beside it or a data set above."""
    name = path.name.partition("_eeg.")[0]
    if not (name.startswith("sub-") and name != path.name):
        return False
    tables = (path.with_name(f"{name}_{kind}.tsv") for kind in ("events", "channels"))
    above = (folder / "dataset_description.json" for folder in path.absolute().parents[2:4])
    return any(one.exists() for one in (*tables, *above))


def read_bids_run(path: Path) -> tuple["mne.io.BaseRaw", list[Annotation] | None]:
    """Return a run with its bad channels marked, and the rows of its events.tsv if it has one."""
    import mne_bids

    if path.absolute().parent.name != "eeg":
        raise UserError(
            f"{path} has BIDS tables, but is not in a data set's folder sub-ID/eeg or "
            "sub-ID/ses-ID/eeg, so they can't be read. Give the file where its data set has it."
        )
    run = mne_bids.get_bids_path_from_fname(path.absolute(), check=False)
    table = run.find_matching_sidecar("events", ".tsv", on_error="ignore")
    events = _events(Path(table)) if table else None
    return mne_bids.read_raw_bids(run, verbose="warning"), events


def _events(table: Path) -> list[Annotation]:
    from mne_bids import events_file_to_annotation_kwargs

    try:
        with warnings.catch_warnings(action="ignore"):
            events = events_file_to_annotation_kwargs(table, verbose="error")
    except (LookupError, ValueError) as error:
        raise UserError(
            f"{table} can't be read ({error!r:.120}). Save it as text with tabs between the "
            "columns, with onset, duration and trial_type in its first line, times in seconds, "
            "and n/a in empty cells."
        ) from None
    names = (name.strip('"') for name in events["description"].tolist())
    return list(zip(events["onset"].tolist(), events["duration"].tolist(), names, strict=True))
