"""What ``inspect`` says about a recording or a model."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bci_online.decoders.model_file import is_model_file, load_model, model_path
from bci_online.eeg.channels import resolve_labels
from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import ClockOffset, Opened, Samples
from bci_online.eeg.markers import CueMatcher
from bci_online.eeg.timeline import Timeline
from bci_online.errors import UserError
from bci_online.files.base import Recording
from bci_online.files.recording import open_recording
from bci_online.files.study import checked
from bci_online.host.cap_check import CHECKED_S, bad_channels
from bci_online.host.replay import ReplayPlan
from bci_online.session.settings import Settings
from bci_online.session.watch import wrong_rate_message

_MARKERS_LISTED = 30
_SETTLED_S = 30
_NO_CUES = CueMatcher((), {})


def describe(path: Path, changes: Mapping[str, Any]) -> Iterator[str]:
    """Yield the lines that describe a file. ``changes`` are settings, such as labels."""
    if not path.exists() and model_path(str(path)).exists():
        path = model_path(str(path))
    if is_model_file(path):
        yield from (f"{name}: {text}" for name, text in load_model(path).describe())
        return
    recording = open_recording(path)
    settings = checked(Settings, changes)
    if own := recording.settings:
        yield f"A session of participant {own.participant}, with the model {own.model}"
        settings = settings.model_copy(update={"labels": settings.labels or own.labels})
    if recording.simulated:
        yield "The participant is simulated."
    if recording.warning:
        yield recording.warning
    yield from (f"Stream {header}" for header in recording.headers())
    try:
        yield from _signal_lines(recording, settings)
    except UserError as error:
        yield f"EEG: {error}"
    markers = recording.markers(settings)
    yield f"Markers: {markers.total()}"
    yield from (f"  {n:6} x {text[:80]!r}" for text, n in markers.most_common(_MARKERS_LISTED))
    if len(markers) > _MARKERS_LISTED:
        yield f"  and {len(markers) - _MARKERS_LISTED} other kinds"
    problems = ReplayPlan([path], changes).problems()
    yield from (f"Replay needs more: {problem}" for problem in problems)
    if not problems:
        yield "Replay needs nothing more."


def _signal_lines(recording: Recording, settings: Settings) -> Iterator[str]:
    header = recording.eeg(settings)
    labels = resolve_labels(header.labels, settings.labels)
    units = Counter(channel.unit or "none" for channel in header.channels)
    yield f"EEG: {header.name!r}, {header.sample_format}"
    yield f"  Channels: {', '.join(label or '?' for label in labels)}"
    yield f"  Units: {', '.join(units)}"

    timelines, excerpt = _scan(recording, settings, header)
    count = sum(timeline.count for timeline in timelines)
    yield f"  Samples: {count} ({count / header.rate:.1f} s)"
    rates = [rate for timeline in timelines if (rate := timeline.overall_rate)]
    measured = f"{rates[0]:.1f} Hz" if rates else "too short to say"
    yield f"  Rate: declared {header.rate:g} Hz, measured {measured}"
    if timelines[0].wrong_rate:
        yield f"  {wrong_rate_message(header.rate, timelines[0].measured_rate or 0)}"
    gaps = sum(timeline.gaps + 1 for timeline in timelines) - 1
    lost = sum(timeline.lost_samples for timeline in timelines)
    yield f"  Gaps: {gaps}, and about {lost} samples lost ({lost / header.rate:.1f} s)"
    if len(excerpt) >= max(header.rate, 64):
        yield f"  Bad channels: {bad_channels(header, labels, excerpt) or 'none'}"


def _scan(
    recording: Recording, settings: Settings, header: StreamHeader
) -> tuple[list[Timeline], np.ndarray]:
    """Return each connection's timeline, and a few seconds from after the signal has settled."""
    timelines: list[Timeline] = []
    start = [np.empty((0, len(header.channels)))]
    settled, offset = round(_SETTLED_S * header.rate), 0.0
    for item in recording.inputs(settings, _NO_CUES):
        if isinstance(item, Opened):
            timelines.append(Timeline(item.header.rate))
        elif isinstance(item, ClockOffset) and item.source == "eeg":
            offset = item.offset
        elif isinstance(item, Samples):
            if len(timelines) == 1 and timelines[0].count < settled:
                start.append(item.values[: settled - timelines[0].count])
            timelines[-1].extend_all(item.stamps + offset)
    return timelines, np.concatenate(start)[-round(CHECKED_S * header.rate) :]
