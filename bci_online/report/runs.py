"""Copying a session's samples to disk in runs, and finding the sample of each event."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import ClockOffset, Marker, Opened, Samples
from bci_online.eeg.markers import marker_key
from bci_online.eeg.timeline import HISTORY_S, Timeline
from bci_online.host.replay import ReplayPlan
from bci_online.report.quality import Quality
from bci_online.report.sessions import Session
from bci_online.session import protocol
from bci_online.session.events import Cued, Trial

GAP = "BAD boundary"  # MNE's name for a splice, across which it cuts no epoch
_BUILT_IN = {
    str(protocol.BASELINE_START): "baseline_start",
    str(protocol.BASELINE_END): "baseline_end",
    str(protocol.TRIAL_START): "trial_start",
    str(protocol.CROSS): "cross",
    str(protocol.FEEDBACK): "feedback",
    str(protocol.TRIAL_END): "trial_end",
    str(protocol.SESSION_END): "session_end",
}
_CODE = re.compile(r"[a-z]?[0-9]{1,5}|rest|idle|baseline")


@dataclass(frozen=True)
class RunEvent:
    """Something at a sample of a run. A cue has its ``trial``."""

    sample: int
    name: str
    trial: Trial | None = None


class Run:
    """A stretch with one rate and one set of channels, as multiplexed float32 in ``path``.

    Values are stored in microvolts going by their unit alone, so integer samples stay exact.
    """

    def __init__(self, header: StreamHeader, path: Path) -> None:
        self.header, self.path = header, path
        self.quality = Quality(header)
        self.labels: tuple[str, ...] = ()
        self.n_withheld = 0  # markers of free text
        self._units = np.array([channel.known_unit or 1.0 for channel in header.channels])
        self._timeline = Timeline(header.rate)
        self._times: list[np.ndarray] = []
        self._gaps: list[int] = []
        self._marks: list[tuple[float, int, str, Trial | None]] = []

    def reconnect(self) -> None:
        """Go on after the stream was lost."""
        self._gaps.append(self.quality.n_samples)
        self._timeline = Timeline(self.header.rate)

    def extend(self, times: np.ndarray, values: np.ndarray) -> None:
        """Append samples with their local times."""
        connected_at = self.quality.n_samples - self._timeline.count
        self._gaps += [connected_at + sample for sample in self._timeline.extend_all(times)]
        self._times.append(times)
        self.quality.take(values)
        with self.path.open("ab") as file:
            file.write((values * self._units).astype("<f4").tobytes())

    def mark(self, time: float, name: str, trial: Trial | None = None) -> None:
        """Note an event that has come in after the samples so far."""
        self._marks.append((time, self.quality.n_samples, name, trial))

    def events(self) -> list[RunEvent]:
        """Return the events in order. One that fell into a gap is at the gap's end."""
        times = np.concatenate(self._times)
        reach = round(HISTORY_S * self.header.rate)
        events = [RunEvent(sample, GAP) for sample in set(self._gaps) if 0 < sample < len(times)]
        for time, arrived, name, trial in self._marks:
            # A clock may have been reset, so look only near where the marker came in.
            start = max(0, arrived - reach)
            reached = times[start : arrived + reach] >= self._timeline.earliest_match(time)
            crossings = start + np.flatnonzero(np.diff(reached, prepend=start > 0) & reached)
            sample = int(crossings[0]) if len(crossings) else arrived
            outside = sample == len(times) or (
                sample == 0 and times[0] - time > 1 / self.header.rate
            )
            if trial or not outside:  # a trial keeps its row, with the reason
                events.append(RunEvent(min(sample, len(times) - 1), name, trial))
        return sorted(events, key=lambda event: event.sample)


def read_runs(session: Session, plan: ReplayPlan, scratch: Path) -> Iterator[Run]:
    """Yield a run for each file, and a new one where a stream came back changed."""
    engine = plan.engine()
    intake = engine.intake  # it names channels and matches cues, and needs no samples for that
    rows: defaultdict[tuple[float, str], deque[Trial]] = defaultdict(deque)
    for trial in session.trials:
        rows[trial.onset_s, trial.label].append(trial)
    selections = deque(session.selections if len(plan.recordings) == 1 else ())
    run, origin, offset = None, None, 0.0
    early: list[tuple[float, str]] = []  # cues wait here until the first sample's time is known
    for number, item in enumerate(plan.inputs(engine)):
        match item:
            case Opened(header, new_run):
                origin = None if new_run else origin
                if run and not new_run and run.quality.continued_by(header):
                    run.reconnect()
                else:
                    yield from _filled(run)
                    run = Run(header, scratch / f"{number}.samples")
            case ClockOffset("eeg"):
                offset = item.offset
            case Samples(stamps, values) if run and len(stamps):
                times = item.local_times(offset)
                origin = float(times[0]) if origin is None else origin
                run.extend(times, values)
                while selections and origin + selections[0][0] <= times[-1]:
                    time, name = selections.popleft()
                    run.mark(origin + time, f"selected_{name}")
        cued = (
            []
            if isinstance(item, Samples)
            else [one for one in intake.take(item) if isinstance(one, Cued)]
        )
        if run is None:
            continue
        run.labels = intake.labels
        if isinstance(item, Marker):
            time = intake.chain.local_time(item)
            if cued:
                early.append((time, cued[0].label))
            elif public := _public_name(item):
                run.mark(time, public)
            else:
                run.n_withheld += 1
        if origin is not None:
            for time, label in early:
                waiting = rows[round(time - origin, 4), label]
                run.mark(time, label, waiting.popleft() if waiting else None)
            early.clear()
    yield from _filled(run)


def _filled(run: Run | None) -> list[Run]:
    return [run] if run and run.quality.n_samples else []


def _public_name(marker: Marker) -> str | None:
    """Name a marker that is no cue, unless it is free text, which could name anything."""
    if marker.source == "local":
        return _BUILT_IN.get(marker.text, marker.text)
    key = marker_key(marker.text)
    return f"marker_{key}" if _CODE.fullmatch(key) else None
