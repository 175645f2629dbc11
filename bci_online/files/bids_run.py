"""A run of a BIDS data set, whose sidecars name its events and its bad channels."""

import csv
import io
import tempfile
from pathlib import Path

import charset_normalizer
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


def apply_sidecars(path: Path, raw: "mne.io.BaseRaw") -> list[Annotation] | None:
    """Mark a run's bad and trigger channels, and return its events.tsv if it has one.

    ``read_raw_bids`` would refuse tables that a spreadsheet has saved, so its steps are taken here.
    """
    import mne_bids

    run = mne_bids.get_bids_path_from_fname(path.absolute(), check=False)

    def table(kind: str) -> Path | None:
        beside = path.with_name(f"{path.name.partition('_eeg.')[0]}_{kind}.tsv")
        found = (
            beside
            if beside.exists()
            else run.find_matching_sidecar(kind, ".tsv", on_error="ignore")
        )
        return Path(found) if found else None

    if channels := table("channels"):
        _mark_channels(raw, channels)
    return _events(events) if (events := table("events")) else None


def _mark_channels(raw: "mne.io.BaseRaw", table: Path) -> None:
    rows = _rows(table, "name")
    bad = [row["name"] for row in rows if row.get("status", "").lower() == "bad"]
    if unknown := [name for name in bad if name not in raw.ch_names]:
        raise UserError(
            f"{table} marks {', '.join(unknown)} as bad, but the recording has no such channel. "
            f"Spell the names as it does: {', '.join(raw.ch_names[:70])}."
        )
    raw.info["bads"] = list(dict.fromkeys(raw.info["bads"] + bad))
    triggers = {row["name"] for row in rows if row.get("type", "").upper() == "TRIG"}
    raw.set_channel_types(dict.fromkeys(triggers & set(raw.ch_names), "stim"), verbose="error")


def _events(table: Path) -> list[Annotation]:
    from mne_bids import events_file_to_annotation_kwargs

    if not (rows := _rows(table, "onset")):
        return []
    columns = [
        name
        for name in ("onset", "duration", "trial_type", "stim_type", "value")
        if name in rows[0]
    ]
    lines = [columns] + [[row[name] for name in columns] for row in rows]
    with tempfile.TemporaryDirectory() as scratch:
        tidy = Path(scratch, table.name)
        tidy.write_text("\n".join(map("\t".join, lines)), encoding="utf-8")
        try:
            events = events_file_to_annotation_kwargs(tidy, verbose="error")
        except (LookupError, ValueError, OverflowError) as error:
            raise UserError(
                f"{table} can't be read ({error!r:.120}). It needs the columns onset, duration "
                "and trial_type, with times in seconds."
            ) from None
    return list(
        zip(*(events[key].tolist() for key in ("onset", "duration", "description")), strict=True)
    )


def _rows(table: Path, first_column: str) -> list[dict[str, str]]:
    """Return a table's rows by its columns' BIDS names, with n/a in empty cells."""
    text = str(charset_normalizer.from_path(table).best() or "")
    delimiter = max("\t;,", key=text.lstrip().partition("\n")[0].count)
    read = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter)
    lines = ([" ".join(cell.split()) for cell in line] for line in read)
    header, *body = list(filter(any, lines)) or [[]]
    names = [name.lower().replace(" ", "_") for name in header]
    if first_column not in names:
        raise UserError(
            f"{table} has no column {first_column} in its first line. Save it as text with tabs "
            "between the columns, and nothing above their names."
        )
    padded = (line + [""] * len(names) for line in body)
    return [
        {name: cell or "n/a" for name, cell in zip(names, line, strict=False)} for line in padded
    ]
