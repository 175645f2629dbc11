"""What ``inspect`` says about a recording or a model."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from bci_online.decoders.description import described
from bci_online.decoders.model_file import is_model_file, load_model, model_path
from bci_online.eeg.channels import resolve_labels
from bci_online.eeg.clocks import Track, on_local_clock
from bci_online.eeg.inputs import Samples
from bci_online.eeg.quality import CapMonitor
from bci_online.errors import UserError
from bci_online.files.base import NO_CUES, Recording
from bci_online.files.recording import open_recording
from bci_online.files.study import load_settings
from bci_online.runtime.replay import ReplayPlan
from bci_online.session.settings import Settings

_MARKERS_LISTED = 30
_CHECKED_S = 120  # enough for the cap check


def describe(path: Path, changes: Mapping[str, Any]) -> Iterator[str]:
    """Yield the lines that describe a file. ``changes`` are settings, such as labels."""
    if not path.exists() and model_path(str(path)).exists():
        path = model_path(str(path))
    if is_model_file(path):
        yield from (f"{name}: {text}" for name, text in described(load_model(path)))
        return
    recording = open_recording(path, changes.get("board"))
    settings = recording.with_own(load_settings((), changes))
    if own := recording.settings:
        yield f"A session of participant {own.participant}, with the model {own.model}"
    if recording.simulated:
        yield "It is a rehearsal: the participant is simulated, or a file was played."
    yield from (f"Stream {header}" for header in recording.headers())
    try:
        yield from _signal_lines(recording, settings)
    except UserError as error:
        yield f"EEG: {error}"
    try:
        markers = recording.markers(settings)
    except UserError:  # it is among the problems below
        markers = Counter()
    yield f"Markers: {markers.total()}"
    yield from (f"  {n:6} x {text[:80]!r}" for text, n in markers.most_common(_MARKERS_LISTED))
    if len(markers) > _MARKERS_LISTED:
        yield f"  and {len(markers) - _MARKERS_LISTED} other kinds"
    plan = ReplayPlan([path], changes)
    problems = plan.problems()
    yield from plan.warnings
    yield from (f"Replay needs more: {problem}" for problem in problems)
    if not problems:
        yield "Replay needs nothing more."


def _signal_lines(recording: Recording, settings: Settings) -> Iterator[str]:
    header = recording.eeg(settings)
    labels = resolve_labels(header.labels, settings.labels)
    units = Counter(channel.unit or "none" for channel in header.channels)
    yield f"EEG: {header.name!r}, {header.sample_format}"
    yield f"  Channels: {', '.join(label or '?' for label in labels)}"
    if bad := header.marked_bad(labels):
        yield f"  Marked as bad: {', '.join(bad)}"
    yield f"  Units: {', '.join(units)}"

    track, cap = Track(), CapMonitor(header)
    for item in on_local_clock(recording.inputs(settings, NO_CUES)):
        if isinstance(item, Samples) and len(track.timelines) == 1:
            cap.take(item.values[: max(0, round(_CHECKED_S * header.rate) - track.count)])
        track.take(item)
    timelines, count = track.timelines, track.count
    yield f"  Samples: {count} ({count / header.rate:.1f} s)"
    rates = [rate for timeline in timelines if (rate := timeline.overall_rate)]
    measured = f"{rates[0]:.1f} Hz" if rates else "too short to say"
    yield f"  Rate: declared {header.rate:g} Hz, measured {measured}"
    if timelines[0].wrong_rate:
        yield f"  {timelines[0].rate_message}"
    yield from (f"  {one.step_back_message}" for one in timelines if one.step_back)
    lost = sum(timeline.lost_samples for timeline in timelines)
    yield f"  Gaps: {len(track.gaps)}, and about {lost} samples lost ({lost / header.rate:.1f} s)"
    if cap.states:
        yield f"  Bad channels: {cap.bad_channels(labels) or 'none'}"
