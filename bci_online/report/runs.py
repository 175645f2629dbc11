"""Copying a session's samples to disk in runs, and writing each as BIDS."""

import json
import re
import warnings
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import mne
import mne_bids
import numpy as np
import pybv

from bci_online.atomic import write_atomically
from bci_online.eeg import markers
from bci_online.eeg.channels import channel_type
from bci_online.eeg.clocks import Track, on_local_clock
from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import BadSpan, Marker, Opened, Samples
from bci_online.eeg.quality import CapMonitor
from bci_online.eeg.triggers import is_trigger
from bci_online.files.folder import csv_bytes
from bci_online.report.sessions import Session
from bci_online.runtime.replay import ReplayPlan
from bci_online.session.commands import NextFile
from bci_online.session.events import Cued, Trial

GAP = "BAD boundary"  # MNE's name for a splice, across which it cuts no epoch
BAD_SPAN = "BAD_marked"
_STEPS = "BASELINE_START BASELINE_END TRIAL_START CROSS FEEDBACK TRIAL_END SESSION_END"
_BUILT_IN = {str(getattr(markers, name)): name.lower() for name in _STEPS.split()}
_CODE = re.compile(r"[a-z]?[0-9]{1,5}|rest|idle|baseline")
_MICROVOLTS = "\N{MICRO SIGN}V"
_TRIAL_COLUMNS = {
    "trial": "The cue's number in the session",
    "phase": "calibration or test. Only test trials are scored",
    "prediction": "The class that the decoder chose, if it decided",
    "status": "ok, artifact (decided but flagged), or why there was no decision",
}
_OUTCOME_COLUMNS = {
    "outcome": "What the participant was shown: hit, miss or timeout. It may have been sham",
    "time_to_outcome_s": "The seconds from the cue to the outcome",
}
_VOLTAGES = ("eeg", "eog", "ecg", "emg")
_DECLARED_TYPES = {  # as streams and MNE spell them, and as MNE does
    **{kind: kind for kind in (*_VOLTAGES, "resp", "gsr", "temperature")},
    **dict.fromkeys(("stim", "trig", "trigger", "marker", "markers"), "stim"),
} | {"ekg": "ecg", "heog": "eog", "veog": "eog", "eda": "gsr", "respiration": "resp"}
# Many amplifiers declare these as EEG too.
_NO_ELECTRODE = re.compile(r"acc|gyr|mag|aux|count|batt|time|packet|sample|valid", re.IGNORECASE)
_LONGEST_NAME = 20
_TRIAL_TYPE = (
    f"The cued class, a step of the protocol, selected_CLASS for a self-paced selection, "
    f"marker_CODE for another program's marker, {GAP} where samples are missing, "
    f"or {BAD_SPAN} for a stretch that the replayed file marks as bad"
)


@dataclass(frozen=True)
class RunEvent:
    """Something at a sample of a run. A cue has its ``trial``."""

    sample: int
    name: str
    trial: Trial | None = None
    duration: float = 0


class Run:
    """A stretch with one rate and one set of channels, as multiplexed float32 in ``path``.

    Values are stored in microvolts going by their unit alone, so integer samples stay exact.
    """

    def __init__(self, header: StreamHeader, path: Path) -> None:
        self.header, self.path = header, path
        self.quality, self.track = CapMonitor(header), Track()
        self.labels: tuple[str, ...] = ()
        self.n_withheld = 0  # markers of free text
        self._units = np.array([channel.known_unit or 1.0 for channel in header.channels])

    def write(self, values: np.ndarray) -> None:
        """Append samples."""
        self.quality.take(values)
        with self.path.open("ab") as file:
            file.write((values * self._units).astype("<f4").tobytes())

    def mark(self, time: float, name: str, trial: Trial | None = None, duration: float = 0) -> None:
        """Add an event, whose sample is found from its time."""
        self.track.mark(time, RunEvent(0, name, trial, duration))

    def events(self) -> list[RunEvent]:
        """Return the events in order. A trial keeps its row even outside the samples."""
        track, last = self.track, self.track.count - 1
        events = [RunEvent(sample, GAP) for sample in set(track.gaps) if 0 < sample <= last]
        for sample, event in (*track.placed, *((last + 1, m) for _, m in track.waiting)):
            if event.trial or 0 <= sample <= last:
                events.append(replace(event, sample=min(max(sample, 0), last)))
        return sorted(events, key=lambda event: event.sample)


def read_runs(session: Session, plan: ReplayPlan, scratch: Path) -> Iterator[Run]:
    """Yield a run for each file, and a new one where a stream came back changed."""
    engine = plan.engine()  # it names channels and matches cues, and needs no samples for that
    cued: list[Cued] = []  # they wait here until the first sample's time is known
    engine.outputs.append(lambda event: cued.append(event) if isinstance(event, Cued) else None)
    rows: defaultdict[tuple[float, str], deque[Trial]] = defaultdict(deque)
    for trial in session.trials:
        rows[trial.onset_s, trial.label].append(trial)
    selections = deque(session.selections if len(plan.recordings) == 1 else ())
    run, origin = None, None
    for number, item in enumerate(on_local_clock(plan.inputs())):
        changed = isinstance(item, Opened) and run and not item.header.continues(run.header)
        if changed or isinstance(item, NextFile):
            yield from _filled(run)
            run, origin = None, origin if changed else None
        if isinstance(item, Opened):
            run = run or Run(item.header, scratch / f"{number}.samples")
        n_cued = len(cued)
        if not isinstance(item, Samples):
            engine.feed(item)
        if isinstance(item, Marker) and run and len(cued) == n_cued:
            if public := _public_name(item):
                run.mark(item.stamp, public)
            else:
                run.n_withheld += 1
        elif isinstance(item, Samples) and run and len(item.stamps):
            origin = float(item.stamps[0]) if origin is None else origin
            run.write(item.values)
            while selections and origin + selections[0][0] <= item.stamps[-1]:
                time, name, _ = selections.popleft()
                run.mark(origin + time, f"selected_{name}")
        elif isinstance(item, BadSpan) and run:
            run.mark(item.start, BAD_SPAN, duration=item.stop - item.start)
        elif run:
            run.labels = engine.status().labels
        while run and origin is not None and cued:
            label, time = astuple(cued.pop(0))
            waiting = rows[round(time - origin, 4), label]
            run.mark(time, label, waiting.popleft() if waiting else None)
        if run:
            run.track.take(item)
    yield from _filled(run)


def _filled(run: Run | None) -> list[Run]:
    return [run] if run and run.track.count else []


def _public_name(marker: Marker) -> str | None:
    """Name a marker that is no cue, unless it is free text, which could name anything."""
    if marker.sender == "local":
        return _BUILT_IN.get(marker.text, marker.text)
    key = markers.marker_key(marker.text)
    return f"marker_{key}" if _CODE.fullmatch(key) else None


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
        columns |= _OUTCOME_COLUMNS if session.settings.has_outcomes else {}
        header = ["onset", "duration", "trial_type", "sample", *columns]
        rows = [_row(event, run.header.rate, session, len(header)) for event in events]
        write_atomically(beside("events", ".tsv"), csv_bytes(header, rows, delimiter="\t"))
        columns |= {"trial_type": _TRIAL_TYPE, "sample": "The event's sample, counted from 0"}
        _write_json(beside("events", ".json"), {k: {"Description": v} for k, v in columns.items()})
    sidecar = json.loads(beside("eeg", ".json").read_text(encoding="utf-8"))
    sidecar.pop("Manufacturer", None)  # mne-bids guesses it from the file format
    sidecar["EEGReference"] = _reference(run.header) or "n/a"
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
        "eeg" if label in session.summary["channels"] else _type(label, channel.kind)
        for label, channel in zip(run.labels, run.header.channels, strict=True)
    ]
    if "eeg" not in types:  # nothing is named after a site, so there is no telling
        types = ["eeg" if kind == "misc" else kind for kind in types]
    return names, types


def _type(label: str, declared: str) -> str:
    """Go by the stream's word, unless that is EEG or none and the label says more."""
    kind, by_label = _DECLARED_TYPES.get(declared.strip().lower()), channel_type(label)
    if kind not in (None, "eeg"):
        return str(kind)
    if by_label != "misc":
        return by_label
    if is_trigger(label):
        return "stim"
    return "eeg" if kind and not _NO_ELECTRODE.match(label) else "misc"


def _reference(header: StreamHeader) -> str | None:
    """Return the reference, if the stream describes it as XDF's convention has it."""
    if (
        not header.xml
        or (node := ElementTree.fromstring(header.xml).find("desc/reference")) is None
    ):
        return None
    if node.findtext("common_average", "").strip().lower() == "yes":
        return "common average"
    if node.findtext("subtracted", "").strip().lower() == "no":
        return None  # it was only recorded, as one more channel
    names = ((one.text or "").strip() for one in node.findall("label") or [node])
    return ", ".join(name for name in names if 0 < len(name) <= _LONGEST_NAME)


def _brainvision(run: Run, names: list[str], types: list[str], events: Sequence[RunEvent]) -> Path:
    """Give the samples a header and markers. pybv itself would need them all in memory."""
    channels = run.header.channels
    volts = [
        kind in _VOLTAGES or bool(one.known_unit) for one, kind in zip(channels, types, strict=True)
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
    duration = session.features.window[1] if event.name in session.classes else event.duration
    row: list[Any] = [event.sample / rate, duration, event.name, event.sample]
    if trial := event.trial:
        row += (getattr(trial, name) or "n/a" for name in _TRIAL_COLUMNS)
        row += trial.probabilities or ["n/a"] * len(session.classes)
        if session.settings.has_outcomes:
            row += (getattr(trial, name) or "n/a" for name in _OUTCOME_COLUMNS)
    return row + ["n/a"] * (width - len(row))


def _write_json(path: Path, content: dict[str, Any]) -> None:
    write_atomically(path, (json.dumps(content, indent=4) + "\n").encode())
