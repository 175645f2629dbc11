"""Recordings that MNE reads: EDF, BDF, GDF, BrainVision, FIF and others."""

import re
import warnings
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path

import mne
import numpy as np

from bci_online.eeg.channels import resolve_labels
from bci_online.eeg.header import Channel
from bci_online.eeg.inputs import BadSpan, Input, Lost, Marker, Opened, Samples
from bci_online.eeg.markers import CueMatcher
from bci_online.eeg.triggers import TriggerReader, trigger_columns
from bci_online.errors import UserError
from bci_online.files.base import OneStreamRecording, in_time_order
from bci_online.files.bids_run import apply_sidecars, has_sidecars
from bci_online.files.cue_source import Sources, choose_cues
from bci_online.files.edf import Annotation, discontinuous_records
from bci_online.session.commands import Start
from bci_online.session.settings import Settings

_BREAKS = ("boundary", "bad boundary", "edge boundary", "bad_acq_skip", "new segment/")
_VALUES_PER_READ = 1 << 21
_DAMAGE = re.compile("does not match the file size|Invalid tag|Omitted .* outside data range")


class RawRecording(OneStreamRecording):
    """An MNE ``Raw``. Its annotations and the codes of its trigger channels are the markers."""

    def __init__(
        self,
        raw: "mne.io.BaseRaw",
        path: Path | None = None,
        annotations: list[Annotation] | None = None,
    ) -> None:
        channels = tuple(
            Channel(name, "V", kind=kind, bad=name in raw.info["bads"])
            for name, kind in zip(raw.ch_names, raw.get_channel_types(), strict=True)
        )
        super().__init__(path or Path("memory"), float(raw.info["sfreq"]), channels)
        self.raw = raw
        self._annotations = _annotations(raw) if annotations is None else annotations
        self._paused = {0: 0.0}  # from each of these samples on, the seconds paused so far
        self._codes: dict[int, list[Marker]] = {}

    @classmethod
    def open(cls, path: Path) -> "RawRecording":
        """Open a file, leaving its samples on disk."""
        try:
            _check_brainvision_names(path)
            records = discontinuous_records(path)
            with warnings.catch_warnings(record=True, action="always") as said:
                raw = mne.io.read_raw(path, verbose="warning")
                annotations = records.annotations if records else _annotations(raw)
            if has_sidecars(path) and (events := apply_sidecars(path, raw)) is not None:
                annotations = events + [a for a in annotations if _is_bad(a) or _is_break(a)]
            recording = cls(raw, path, annotations)
        except UserError:
            raise
        except Exception as error:  # MNE's many readers raise every kind
            raise _unreadable(path, error) from None
        if records:
            recording._find_pauses(records.starts)
        for text in (str(warning.message) for warning in said or ()):
            # MNE knows nothing of pauses, so it takes the last annotations for strays.
            if _DAMAGE.search(text) and not (records and text.startswith("Omitted")):
                recording.warn(f"{path} is cut short or damaged, and is read as it is. MNE: {text}")
        return recording

    def inputs(self, settings: Settings, matcher: CueMatcher | None = None) -> Iterator[Input]:
        markers = self._markers(settings, matcher)
        yield from (Opened(self._header), Start())
        for onset, duration, text in dict.fromkeys(filter(_is_bad, self._annotations)):
            if duration > 0 or text.lower() not in _BREAKS:
                yield BadSpan(onset, onset + max(0, duration))
        yield from in_time_order(self._samples(), markers)

    def _markers(self, settings: Settings, matcher: CueMatcher | None) -> list[Marker]:
        labels = resolve_labels(self._header.labels, settings.labels)
        named = settings.markers and trigger_columns(self._header, labels, settings.markers)

        def triggers() -> Sources:
            columns = named or trigger_columns(self._header, labels, None)
            return {self._header.labels[column]: self._trigger(column) for column in columns}

        notes = [] if named else [Marker(at, text, "markers") for at, _, text in self._annotations]
        if matcher:
            return choose_cues(self.path, {"annotations": notes}, triggers, matcher)
        return [*notes, *chain.from_iterable(triggers().values())]

    def _trigger(self, column: int) -> list[Marker]:
        if column not in self._codes:
            values = self._read(picks=[column])[0]
            if not (np.abs(values) >= 0.5).any():  # it was taken for EEG, and turned into volts
                values = values * 1e6
            reader = TriggerReader(self._header.rate)
            self._codes[column] = reader(self._stamps(0, len(values)), values)
        return self._codes[column]

    def _find_pauses(self, starts: np.ndarray) -> None:
        rate, length = self._header.rate, int(self.raw.n_times) // len(starts)
        paused = 0.0
        for record, start in enumerate(starts.tolist()):
            if abs((late := start - record * length / rate) - paused) > 1 / rate:
                paused = self._paused[record * length] = late

    def _stamps(self, start: int, stop: int) -> np.ndarray:
        samples = np.arange(start, stop)
        stretch = np.searchsorted(list(self._paused), samples, "right") - 1
        return samples / self._header.rate + np.array(list(self._paused.values()))[stretch]

    def _samples(self) -> Iterator[Input]:
        n_times, breaks = int(self.raw.n_times), set(self._paused)
        if splices := [one[0] for one in self._annotations if _is_break(one)]:
            halfway = self._stamps(0, n_times) + 0.5 / self._header.rate
            breaks |= set(np.searchsorted(halfway, splices).tolist())
        step = _VALUES_PER_READ // len(self._header.channels)
        for start, stop in pairwise(sorted({*range(0, n_times, step), *breaks, n_times})):
            if start and start in breaks:
                yield from (Lost(), Opened(self._header))
            yield Samples(self._stamps(start, stop), self._read(start=start, stop=stop).T)

    def _read(self, **part: object) -> np.ndarray:
        try:
            return self.raw.get_data(**part, verbose="error")
        except Exception as error:
            raise _unreadable(self.path, error) from None

    def _data_file(self) -> Path:
        return Path(self.raw.filenames[0] or self.path)


def _check_brainvision_names(path: Path) -> None:
    """Refuse a set whose files were renamed: its header still has their old names."""
    if path.suffix.lower() != ".vhdr":
        return
    for key, name in re.findall(rb"^(DataFile|MarkerFile)=(.*\S)", path.read_bytes(), re.MULTILINE):
        named = path.parent / name.decode(errors="replace")
        beside = path.with_suffix(named.suffix)
        if beside.exists() and not named.exists():
            raise UserError(
                f"{path} names {named.name}, which is missing: the set was renamed. Give its files "
                f"their old names back, or edit its DataFile and MarkerFile lines, such as "
                f"{key.decode()}={beside.name}."
            )


def _annotations(raw: "mne.io.BaseRaw") -> list[Annotation]:
    notes = raw.annotations
    onsets, texts = (notes.onset - raw.first_time).tolist(), map(str, notes.description)
    return list(zip(onsets, notes.duration.tolist(), texts, strict=True))


def _is_bad(annotation: Annotation) -> bool:
    return annotation[2].lower().startswith("bad")


def _is_break(annotation: Annotation) -> bool:
    return annotation[2].lower() in _BREAKS


def _unreadable(path: Path, error: Exception) -> UserError:
    reason = str(error).strip().split("\n")[0][:200] or type(error).__name__
    return UserError(
        f"{path} can't be read as a recording ({reason}). "
        "Give an XDF, EDF, BDF, GDF, FIF, EEGLAB .set, BrainVision .vhdr, BCI2000 .dat or "
        "OpenBCI .txt file."
    )
