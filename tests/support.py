"""Synthetic recordings, and ways to wait for and read what a session does."""

import csv
import io
import json
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bci_online.decoders.model_file import load_model, write_model
from bci_online.eeg.header import SIMULATED_SOURCE, StreamHeader
from bci_online.eeg.inputs import Marker, Opened, Samples
from bci_online.eeg.markers import TRIAL_END
from bci_online.files import xdf_format as xdf
from bci_online.files.base import in_time_order
from bci_online.files.folder import RECORDING, claim_folder
from bci_online.files.recorder import Recorder
from bci_online.runtime.model_choice import open_model, resolved
from bci_online.runtime.results import Results
from bci_online.session.commands import Finish, Start
from bci_online.session.engine import Engine
from bci_online.session.settings import Settings
from bci_online.session.tasks import TASKS
from bci_online.simulation.simulator import AmplifierModel


def wait_until(condition, timeout=90.0):
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out waiting for a condition"
        time.sleep(0.01)
    return value


@dataclass
class Take:
    """What the simulated amplifier sent during some cues."""

    header: StreamHeader
    samples: Samples
    markers: list

    def inputs(self):
        return [Opened(self.header), *in_time_order([self.samples], self.markers)]

    def write_xdf(self, path):
        """Write it as LabRecorder would."""
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        chunks = [
            xdf.file_header(),
            xdf.stream_header(1, self.header.xml),
            xdf.stream_header(2, xdf.text_stream_xml("cues", "Markers")),
        ]
        for start in range(0, len(self.samples.stamps), 500):
            part = self.samples[start : start + 500]
            chunks += (
                xdf.numeric_samples(1, self.header.sample_format, part.stamps, part.values),
                xdf.boundary(),
            )
        chunks += [xdf.text_sample(2, marker.stamp, marker.text) for marker in self.markers]
        Path(path).write_bytes(b"".join(chunks))
        return Path(path)

    def raw(self):
        """Return it as an annotated MNE Raw."""
        import mne

        info = mne.create_info([one.label for one in self.header.channels], self.header.rate, "eeg")
        raw = mne.io.RawArray(self.samples.values.T.astype(float) * 1e-6, info, verbose="error")
        onsets = [marker.stamp - self.samples.stamps[0] for marker in self.markers]
        return raw.set_annotations(mne.Annotations(onsets, 0, [one.text for one in self.markers]))


def simulate(
    n_trials=16,
    classes=("left", "right"),
    rate=250.0,
    n_channels=8,
    faults=(),
    strikes=None,
    seed=0,
    trial_s=4.0,
):
    """Return a take. ``strikes`` maps a trial's number, from 1, to a fault 1 s after its cue."""
    amplifier = AmplifierModel(rate, n_channels, faults, start=1000.0, seed=seed)
    random = np.random.default_rng(seed)
    order = [str(label) for _ in range(n_trials) for label in random.permutation(classes)]
    chunks, markers, imagery_s = [], [], min(trial_s, 3.5)

    def send(seconds):
        size = round(amplifier.rate * (0.125 if "bursty" in faults else seconds))
        chunks.extend(amplifier.read(size) for _ in range(round(seconds * amplifier.rate / size)))

    send(4)
    for number, label in enumerate(order[:n_trials], 1):
        markers.append(Marker(amplifier.now, amplifier.cue(label), "markers"))
        send(1)
        if strikes and number in strikes:
            amplifier.strike(strikes[number])
        send(imagery_s - 1)
        amplifier.participant.imagine("")
        if trial_s > imagery_s:
            send(trial_s - imagery_s)
    header = StreamHeader.from_xml(amplifier.info("amplifier").as_xml())
    return Take(header, Samples.join(chunks), markers)


def run_engine(inputs, sliding=False, **settings):
    """Feed an engine from Start to Finish, and return its status with its events."""
    engine, events = new_engine(**settings)
    engine.sliding = sliding
    for item in (Start(), *inputs, Finish()):
        engine.feed(item)
    return engine.status(), events


def new_engine(**settings):
    """Return an engine, and the list that its events go into."""
    settings = Settings(**{"calibration_trials": 6, **settings})
    engine, events = Engine(settings, open_model(settings), load_model), []
    engine.outputs.append(events.append)
    return engine, events


def record_session(inputs, simulated=False, watch=id, **changes):
    """Leave the folder of a live session that received a take, or these inputs, without LSL."""
    inputs = inputs if isinstance(inputs, list) else inputs.inputs()
    settings = Settings(**{"calibration_trials": 6, "markers": "cues", **changes})
    source = open_model(settings)
    settings = resolved(settings, source)
    folder = claim_folder(settings)
    engine = Engine(settings, source, load_model)
    engine.outputs.append(watch)
    results = Results(folder, engine, kind="live", simulated=simulated)
    recorder = Recorder(folder / RECORDING, settings, source.classes, source.sha256, id, 0.0)
    recorder.open_markers(StreamHeader("cues", "Markers", 0, ()))
    for item in [Start(stamp=1.0)] * bool(settings.markers) + inputs:
        if isinstance(item, Opened) and not simulated:
            xml = item.header.xml.replace(SIMULATED_SOURCE, "real")
            item = replace(item, header=StreamHeader.from_xml(xml))
        recorder.put(item)
        engine.feed(item)
    engine.feed(Finish())
    recorder.close()
    results.close(complete=True)
    return folder


def model_bytes(model):
    write_model(model, file := io.BytesIO())
    return file.getvalue()


def of_kind(events, kind):
    return [event for event in events if isinstance(event, kind)]


def predictions(folder):
    with Path(folder, "predictions.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text(encoding="utf-8"))


def assert_same_predictions(rows, others, tolerance=1e-9):
    """Check that two tables of predictions have the same trials, decisions and probabilities."""
    words = ("trial", "phase", "label", "prediction", "status")
    assert any(row["prediction"] for row in rows)
    assert [[row[key] for key in words] for row in rows] == [
        [row[key] for key in words] for row in others
    ]
    numbers = [
        [[float(row[key] or "nan") for key in row if key.startswith("p_")] for row in table]
        for table in (rows, others)
    ]
    np.testing.assert_allclose(*numbers, rtol=0, atol=tolerance)


@dataclass
class Conducted:
    """A run of the built-in protocol: what the engine got and told, and each step with its time."""

    status: object
    steps: list
    inputs: list
    events: list


def conduct(meddle=lambda *_: None, faults=(), n_channels=8, seed=0, **settings):
    """Run a task in simulated time. ``meddle(step, status, amplifier)`` may return a command."""
    engine, events = new_engine(**{"calibration_trials": 12} | settings)
    engine.sliding = True
    amplifier = AmplifierModel(125, n_channels, faults, start=1000, seed=seed)
    steps, inputs = [], []

    def feed(item):
        inputs.append(item)
        engine.feed(item)

    feed(Opened(StreamHeader.from_xml(amplifier.info("amplifier").as_xml())))
    feed(Start(stamp=amplifier.now))
    for step in TASKS[engine.settings.task_name](engine.status, lambda: True, True).run():
        steps.append((amplifier.now - 1000, step))
        assert amplifier.now < 3000
        cue = step.label if step.kind == "cue" else None
        for code in step.codes:
            feed(Marker(amplifier.now, str(code), cue=cue))
        if cue or TRIAL_END in step.codes:
            amplifier.participant.imagine(cue or "")
        if command := meddle(step, engine.status(), amplifier):
            feed(replace(command, stamp=amplifier.now))
        if n_times := round(step.seconds * amplifier.rate):
            feed(amplifier.read(n_times))
    engine.feed(Finish())
    return Conducted(engine.status(), steps, inputs, events)
