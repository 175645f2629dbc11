"""Writing one run into a BIDS data set."""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mne
import mne_bids
import numpy as np
import pybv

from bci_online.atomic import write_atomically
from bci_online.files.tables import csv_bytes
from bci_online.report.quality import channel_type
from bci_online.report.runs import GAP, Run, RunEvent
from bci_online.report.sessions import Session

_MICROVOLTS = "\N{MICRO SIGN}V"
_TRIAL_COLUMNS = {
    "trial": "The cue's number in the session",
    "phase": "calibration or test. Only test trials are scored",
    "prediction": "The class that the decoder chose, if it decided",
    "status": "ok, artifact (decided but flagged), or why there was no decision",
}
_TRIAL_TYPE = (
    f"The cued class, a step of the protocol, selected_CLASS for a self-paced selection, "
    f"marker_CODE for another program's marker, or {GAP} where samples are missing"
)


def write_run(run: Run, session: Session, path: mne_bids.BIDSPath, about: dict[str, Any]) -> None:
    """Write the signals, the channels with their status, the events, and ``about`` the run."""
    names, types = _channels(run, session)
    events = run.events()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Encountered unsupported non-voltage units")
        raw = mne.io.read_raw_brainvision(_brainvision(run, names, types, events))
    raw.set_channel_types(dict(zip(names, types, strict=True)), on_unit_change="ignore")
    raw.set_annotations(None)
    mne_bids.write_raw_bids(raw, path)

    faults = {}
    for column, name in enumerate(names):
        reasons = ["left out of decoding"] * (run.labels[column] in session.summary["dropped"])
        if (types[column] == "eeg" or not run.labels[column]) and run.quality.mostly_bad(column):
            reasons.append(run.quality.faults(column))
        if reasons:
            faults[name] = "; ".join(reasons)
    if faults:
        mne_bids.mark_channels(
            path, ch_names=list(faults), status="bad", descriptions=list(faults.values())
        )

    def beside(suffix: str, extension: str) -> Path:
        return path.copy().update(suffix=suffix, extension=extension).fpath

    if events:
        columns = _TRIAL_COLUMNS | {f"p_{c}": f"The probability of {c}" for c in session.classes}
        header = ["onset", "duration", "trial_type", "sample", *columns]
        rows = [_row(event, run.header.rate, session, len(header)) for event in events]
        write_atomically(beside("events", ".tsv"), csv_bytes(header, rows, delimiter="\t"))
        columns |= {"trial_type": _TRIAL_TYPE, "sample": "The event's sample, counted from 0"}
        _write_json(beside("events", ".json"), {k: {"Description": v} for k, v in columns.items()})
    sidecar = json.loads(beside("eeg", ".json").read_text(encoding="utf-8"))
    sidecar.pop("Manufacturer", None)  # mne-bids guesses it from the file format
    sidecar["RecordingType"] = (
        "discontinuous" if any(e.name == GAP for e in events) else "continuous"
    )
    _write_json(beside("eeg", ".json"), sidecar | about)


def _channels(run: Run, session: Session) -> tuple[list[str], list[str]]:
    """Return a name of its own and a type for each channel."""
    names: list[str] = []
    for number, label in enumerate(run.labels, 1):
        name = " ".join(label.replace(",", " ").split()) or f"ch{number}"
        names.append(f"{name}-{number}" if name in names else name)
    types = [
        "eeg" if one in session.summary["channels"] else channel_type(one) for one in run.labels
    ]
    if "eeg" not in types:  # nothing is named after a site, so there is no telling
        types = ["eeg" if kind == "misc" else kind for kind in types]
    return names, types


def _brainvision(run: Run, names: list[str], types: list[str], events: Sequence[RunEvent]) -> Path:
    """Give the samples a header and markers. pybv itself would need them all in memory."""
    channels = run.header.channels
    volts = [
        kind != "misc" or bool(one.known_unit) for one, kind in zip(channels, types, strict=True)
    ]
    scales = np.where(volts, run.quality.unit_factor, 1) * [one.factor for one in channels]
    pybv.write_brainvision(
        data=np.zeros((len(names), 1)),
        sfreq=run.header.rate,
        ch_names=names,
        fname_base=run.path.stem,
        folder_out=run.path.parent,
        resolution=scales,
        unit=[_MICROVOLTS if voltage else "n/a" for voltage in volts],
    )
    run.path.replace(run.path.with_suffix(".eeg"))
    with run.path.with_suffix(".vmrk").open("a", encoding="utf-8") as file:
        for number, event in enumerate((RunEvent(0, GAP), *events), 1):
            comment = " ".join(event.name.split()).replace(",", r"\1")
            kind = "New Segment," if event.name == GAP else f"Comment,{comment}"
            file.write(f"Mk{number}={kind},{event.sample + 1},1,0\n")
    return run.path.with_suffix(".vhdr")


def _row(event: RunEvent, rate: float, session: Session, width: int) -> list[Any]:
    duration = session.features.window[1] if event.name in session.classes else 0
    row: list[Any] = [event.sample / rate, duration, event.name, event.sample]
    if trial := event.trial:
        row += (*(getattr(trial, name) or "n/a" for name in _TRIAL_COLUMNS), *trial.probabilities)
    return row + ["n/a"] * (width - len(row))


def _write_json(path: Path, content: dict[str, Any]) -> None:
    write_atomically(path, (json.dumps(content, indent=4) + "\n").encode())
