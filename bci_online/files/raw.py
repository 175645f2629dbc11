"""Recordings that MNE reads: EDF, BDF, GDF, BrainVision, FIF and others."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import mne
import numpy as np

from bci_online.eeg.header import Channel, StreamHeader, check_limits
from bci_online.eeg.inputs import Input, Lost, Marker, Opened, Samples
from bci_online.eeg.markers import CueMatcher
from bci_online.errors import UserError
from bci_online.files.base import Recording, in_time_order
from bci_online.session.commands import Start
from bci_online.session.settings import Settings

_BREAKS = ("boundary", "bad boundary", "edge boundary", "bad_acq_skip", "new segment/")
_VALUES_PER_READ = 1 << 21


class RawRecording(Recording):
    """An MNE ``Raw``. Its annotations and the steps of its trigger channels are the markers."""

    def __init__(self, raw: "mne.io.BaseRaw", path: Path | None = None) -> None:
        self.raw = raw
        self.path = path or Path("memory")
        rate = float(raw.info["sfreq"])
        check_limits(self.path.name, len(raw.ch_names), rate)
        channels = tuple(Channel(name, "V") for name in raw.ch_names)
        self._header = StreamHeader(self.path.name, "EEG", rate, channels, "double64")

    @classmethod
    def open(cls, path: Path) -> "RawRecording":
        """Open a file, leaving its samples on disk."""
        try:
            return cls(mne.io.read_raw(path, verbose="error"), path)
        except UserError:
            raise
        except Exception as error:  # MNE's many readers raise every kind
            raise _unreadable(path, error) from None

    def headers(self) -> list[StreamHeader]:
        return [self._header]

    def eeg(self, settings: Settings) -> StreamHeader:
        return self._header

    def markers(self, settings: Settings) -> Counter[str]:
        return Counter(marker.text for marker in self._markers)

    def inputs(self, settings: Settings, matcher: CueMatcher | None = None) -> Iterator[Input]:
        yield from (Opened(self._header), Start())
        yield from in_time_order(self._samples(), self._markers)

    @cached_property
    def _markers(self) -> list[Marker]:
        raw = self.raw
        onsets = (raw.annotations.onset - raw.first_time).tolist()
        stamped = list(zip(onsets, raw.annotations.description, strict=True))
        for row in mne.pick_types(raw.info, stim=True, exclude=()):
            levels = np.nan_to_num(self._read(picks=[row])[0]).astype(np.int64)
            if self.path.suffix.lower() == ".bdf":
                levels &= 0xFFFF  # BioSemi keeps the amplifier's state in the higher bits
            for step in np.flatnonzero((np.diff(levels, prepend=0) != 0) & (levels != 0)).tolist():
                stamped.append((step / self._header.rate, levels[step]))
        return [Marker(stamp, str(text), "markers") for stamp, text in stamped]

    def _samples(self) -> Iterator[Input]:
        rate, n_times = self._header.rate, int(self.raw.n_times)
        breaks = {round(one.stamp * rate) for one in self._markers if one.text.lower() in _BREAKS}
        breaks = {sample for sample in breaks if 0 < sample < n_times}
        step = _VALUES_PER_READ // len(self._header.channels)
        for start, stop in pairwise(sorted({*range(0, n_times, step), *breaks, n_times})):
            if start in breaks:
                yield from (Lost(), Opened(self._header))
            yield Samples(np.arange(start, stop) / rate, self._read(start=start, stop=stop).T)

    def _read(self, **part: object) -> np.ndarray:
        try:
            return self.raw.get_data(**part, verbose="error")
        except Exception as error:
            raise _unreadable(self.path, error) from None

    def _data_file(self) -> Path:
        return Path(self.raw.filenames[0] or self.path)


def _unreadable(path: Path, error: Exception) -> UserError:
    reason = str(error).strip().split("\n")[0][:200] or type(error).__name__
    return UserError(
        f"{path} can't be read as a recording ({reason}). "
        "Give an XDF, EDF, BDF, GDF, FIF, EEGLAB .set or BrainVision .vhdr file."
    )
