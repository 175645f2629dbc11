"""Of BrainFlow's boards, only the synthetic and the playback one are ever opened here."""

import contextlib
import uuid
from pathlib import Path

import numpy as np
import pylsl
import pytest
from support import assert_same_predictions, predictions, simulate, summary, wait_until

from bci_online import api
from bci_online.devices import boards
from bci_online.eeg.counter import PacketCounter, SampleClock
from bci_online.eeg.inputs import Lost, Marker, Opened, Samples
from bci_online.eeg.timeline import Timeline
from bci_online.errors import UserError
from bci_online.files.board_layout import board_called
from bci_online.files.recorder import Recorder
from bci_online.files.recording import open_recording
from bci_online.runtime.sources import open_sources
from bci_online.session.events import Notice
from bci_online.session.settings import Settings

BRISK = {"baseline": 0.6, "cross": 0, "feedback": 0, "rest": (0, 0)}


def write_cyton(values, numbers):
    rest = np.zeros((len(values), 13))
    rows = np.c_[numbers % 256, values, rest, 1.7e9 + numbers / 250, rest[:, 0]]
    np.savetxt("cyton.csv", rows, "%.6f", "\t")
    return np.loadtxt("cyton.csv")[:, 1:9]


def recorded(folder):
    inputs = open_recording(folder).inputs(Settings())
    return Samples.join([item for item in inputs if isinstance(item, Samples)])


def test_a_played_board_is_recorded_sample_for_sample_until_it_stops_and_replays(cli, monkeypatch):
    monkeypatch.setattr(boards, "_LOST_S", 1.0)
    numbers = np.r_[0:30, 33:1250]
    sent = write_cyton(simulate(1).samples.values[numbers], numbers)
    flags = ["--board", "playback:cyton", "--port", "cyton.csv", "--headless", "--out", "live"]
    assert "at Fp1, Fp2, C3, C4, P7, P8, O1, O2? Say" in cli("run", *flags).output
    assert "No usable channels" in cli("run", *flags, "--labels", "a,b,c,d").output
    wired = {"board": "playback:cyton", "port": "cyton.csv", "cap": "openbci-cyton"}
    events = api.decode_stream(**wired, calibration="none", timing=BRISK, out="live", duration=60)
    with contextlib.closing(events):
        next(one for one in events if isinstance(one, Notice) and "board is lost" in one.text)
    np.testing.assert_array_equal(recorded("live").values, sent)
    warnings = " ".join(summary("live")["warnings"])
    for alarm in ("lost 3 of its samples", "No samples are arriving"):
        assert alarm in warnings
    assert summary("live")["simulated"]
    cli("replay", "live", "--headless", "--out", "again")
    assert_same_predictions(predictions("live"), predictions("again"), tolerance=0)


def test_a_board_that_falls_silent_is_opened_again_and_takes_cues_over_lsl(monkeypatch):
    monkeypatch.setattr(boards, "_LOST_S", 0.3)
    monkeypatch.setattr(boards, "_RETRY_S", 0.01)
    name, heard = uuid.uuid4().hex, []
    outlet = pylsl.StreamOutlet(pylsl.StreamInfo(name, "Markers", 1, 0, "string", name))
    settings = Settings(board="synthetic", markers=name)
    sources = open_sources(settings, lambda: False)
    recorder = Recorder(Path("eeg.xdf"), settings, "ab", None, heard.append, 0.0)
    try:
        for source in sources:
            source.start(recorder, id)
        wait_until(lambda: outlet.have_consumers() and Samples in map(type, heard))
        outlet.push_sample(["left"])
        sources[0]._shim.stop_stream()
        wait_until(lambda: Lost in map(type, heard) and sources[0].link == "ok")
        wait_until(lambda: Marker in map(type, heard))
    finally:
        for source in sources:
            source.stop()
        recorder.close()
    links = [type(item) for item in heard if isinstance(item, Opened | Lost)]
    assert links[:3] == [Opened, Lost, Opened]
    sent = Samples.join([item for item in heard if isinstance(item, Samples)])
    np.testing.assert_array_equal(recorded("eeg.xdf").values, sent.values)
    assert sources[0].header.labels[:4] == ["Fz", "C3", "Cz", "C4"]


@pytest.mark.parametrize("chunk", [1, 2, 100])
def test_a_daisys_counter_wraps_repeats_and_skips(chunk):
    readings, counter = np.array([250, 252, 254, 0, 0, 4, 10, 12.0]), PacketCounter(2, 256)
    numbers = [counter(readings[start : start + chunk]) for start in range(0, 8, chunk)]
    assert np.concatenate(numbers).tolist() == [0, 1, 2, 3, 4, 5, 8, 9]


def stamped(true_rate=250.0, burst=120, lost=()):
    """Return a minute's true times, their stamps, and the timeline of those."""
    numbers = np.delete(np.arange(15000), np.array(lost, int))
    counter, clock, timeline = PacketCounter(1, 256), SampleClock(250), Timeline(250)
    random = np.random.default_rng(0)
    stamps = np.concatenate(
        [
            clock(counter(part % 256.0), part[-1] / true_rate + random.exponential(0.004))
            for part in np.split(numbers, range(burst, len(numbers), burst))
        ]
    )
    for start in range(0, len(stamps), 250):
        timeline.extend(stamps[start : start + 250])
    return numbers / true_rate, stamps, timeline


@pytest.mark.parametrize("true_rate", [249.9, 250.0, 250.3])
def test_bursts_are_spread_out_and_a_crystals_drift_is_followed(true_rate):
    times, stamps, timeline = stamped(true_rate)
    assert np.abs(stamps - times).max() < 0.01
    assert (timeline.gaps, timeline.lost_samples) == (0, 0)


@pytest.mark.parametrize("n_lost", [20, 256, 300])
def test_lost_packets_are_a_gap_even_if_the_counter_has_gone_round(n_lost):
    times, stamps, timeline = stamped(burst=10, lost=range(5000, 5000 + n_lost))
    assert np.abs(stamps - times).max() < 0.02
    assert timeline.gaps == 1
    assert timeline.lost_samples == pytest.approx(n_lost, abs=2)


@pytest.mark.parametrize("true_rate", [125, 500])
def test_a_board_at_another_rate_is_still_found_out(true_rate):
    assert stamped(true_rate, burst=10)[2].wrong_rate


def test_names_and_ports_are_understood_or_refused(cli):
    cyton, unicorn = board_called("Cyton + Daisy"), board_called("unicorn")
    assert boards.port_parameters(cyton, "com3") == {"serial_port": "COM3"}
    assert boards.port_parameters(unicorn, "UN-2019.05.51") == {"serial_number": "UN-2019.05.51"}
    with pytest.raises(UserError, match="--port"):
        boards.port_parameters(cyton, None)
    with pytest.raises(UserError, match="Did you mean 'cyton'"):
        board_called("cython")
    assert "cyton-daisy: 16 channels, 125 Hz" in cli("boards").output
    assert "only one" in cli("run", "--headless", "--board", "synthetic", "--stream", "a").output
