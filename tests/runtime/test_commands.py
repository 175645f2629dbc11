"""The commands as separate programs, talking over real LSL."""

import json
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pylsl
import pytest
import pyxdf
from support import assert_same_predictions, predictions, simulate, summary, wait_until

from bci_online.eeg.inputs import Samples
from bci_online.errors import UserError
from bci_online.files.recording import open_recording
from bci_online.session.settings import Settings
from bci_online.simulation.simulator import SimulatedAmplifier

posix = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


def recorded(folder):
    """Return the samples that are on disk so far."""
    try:
        inputs = open_recording(folder).inputs(Settings())
        return Samples.join([item for item in inputs if isinstance(item, Samples)])
    except (UserError, ValueError):
        return Samples(np.zeros(0), np.zeros((0, 1)))


def listen(name):
    (info,) = pylsl.resolve_byprop("name", name, timeout=40)
    inlet = pylsl.StreamInlet(info, recover=False)
    inlet.open_stream(10)
    return inlet


def read_until(process, words):
    return next(line for line in process.stdout if words in line)


@posix
def test_a_played_file_is_decoded_live_as_in_replay(cli, start, name):
    raw = simulate(8, trial_s=3.5, rate=160).raw().crop(tmin=3.0)
    raw.save("eeg_raw.fif", verbose="error")
    flags = ("--calibration-trials", 4)
    player = start("play", "eeg_raw.fif", "--stream", name, "--markers", "cues")
    session = start(
        "run", "--stream", name, "--markers", "cues", *flags, "--publish", "--out", "live"
    )
    decisions, probabilities = listen("bci-online-decisions"), listen("bci-online-probabilities")
    assert probabilities.info(5).get_channel_labels() == ["left", "right"]
    published = [decisions.pull_sample(60) for _ in range(4)]
    window_times = probabilities.pull_chunk()[1]
    assert player.wait() == 0
    session.send_signal(signal.SIGINT)
    output = session.communicate()[0]
    assert session.returncode == 0, output
    assert "window" not in output

    cli("replay", "eeg_raw.fif", *flags, "--headless", "--out", "file")
    cli("replay", "live/eeg.xdf", "--headless", "--out", "again")
    live = predictions("live")
    assert_same_predictions(live, predictions("file"))
    assert predictions("again") == live

    streams, _ = pyxdf.load_xdf("live/eeg.xdf", synchronize_clocks=False, dejitter_timestamps=False)
    (eeg,) = (one for one in streams if one["info"]["name"] == [name])
    np.testing.assert_allclose(eeg["time_series"], raw.get_data().T, rtol=1e-6)
    assert [json.loads(text)["prediction"] for (text,), _ in published] == [
        row["prediction"] for row in live[4:]
    ]
    last_samples = [round(float(row["onset_s"]) * 160) + 519 for row in live[4:]]
    np.testing.assert_allclose(
        [stamp for _, stamp in published], eeg["time_stamps"][last_samples], rtol=0, atol=0.003
    )
    assert np.median(np.diff(window_times)) == pytest.approx(1 / 16, abs=1e-3)


def test_twenty_kills_each_lose_under_a_second(cli, start, name):
    def record_and_kill(number):
        folder = f"out-{number}"
        flags = ("--markers", f"{name}-markers", "--calibration", "none", "--headless")
        session = start("run", "--stream", name, *flags, "--out", folder)
        wait_until(lambda: len(recorded(folder).stamps), 90)
        moment = pylsl.local_clock() + np.random.default_rng(number).uniform(0.5, 4)
        wait_until(lambda: pylsl.local_clock() > moment)
        killed_at = pylsl.local_clock()
        session.kill()
        session.wait()
        stamps = recorded(folder).stamps
        assert np.diff(stamps).max() < 1.5 / 250
        return killed_at - stamps[-1]

    with SimulatedAmplifier(name, n_channels=8, cue_every=1), ThreadPoolExecutor(3) as pool:
        losses = list(pool.map(record_and_kill, range(20)))
    assert max(losses) < 1
    for number in range(20):
        assert cli("replay", f"out-{number}/eeg.xdf", "--headless", "--out", number).exit_code == 0
    assert any(row["prediction"] for number in range(20) for row in predictions(str(number)))


@posix
def test_a_frozen_or_killed_window_loses_no_sample(cli, start, name):
    with SimulatedAmplifier(name, rate=1000, n_channels=64, cue_every=1):
        flags = ("--markers", f"{name}-markers", "--calibration", "none", "--out", "out")
        session = start("run", "--stream", name, *flags)
        read_until(session, "Trial   1")
        (window,) = (one for one in session.children() if "spawn_main" in " ".join(one.cmdline()))
        window.suspend()
        read_until(session, "Trial   5")
        window.send_signal(signal.SIGSEGV)
        window.resume()
        read_until(session, "The window closed unexpectedly")
        read_until(session, "Trial   8")
        session.send_signal(signal.SIGINT)
        assert session.wait() == 0
    assert np.diff(recorded("out").stamps).max() < 0.0015
    assert summary("out")["complete"]
    assert "Segmentation fault" in Path("out/session.log").read_text(encoding="utf-8")
    cli("replay", "out", "--headless", "--out", "again")
    assert predictions("again") == predictions("out")


def test_a_headless_calibration_that_gets_nowhere_ends_with_the_cause(cli, name):
    Path("brisk.toml").write_text("timing = { baseline = 0, cross = 0, rest = [0, 0] }")
    flags = ("--model", "starter-spd-mani-net", "--config", "brisk.toml", "--headless")
    with SimulatedAmplifier(name, n_channels=21, faults=["flat"]):
        result = cli("run", "--stream", name, *flags)
    assert result.exit_code == 1
    assert "The calibration is stopped" in result.output
    assert "FC3 is flat" in result.output


def test_no_stream_and_several_streams_are_explained(cli, name, monkeypatch):
    monkeypatch.setattr("bci_online.devices.discovery.PATIENCE_S", 0)
    assert "No EEG stream was found" in cli("run", "--headless").output
    with SimulatedAmplifier(name), SimulatedAmplifier("other", faults=["no-labels"]):
        assert name in cli("streams", "--wait", 1).output
        several = cli("run", "--headless")
        unlabeled = cli("run", "--headless", "--stream", "other")
        no_markers = cli("run", "--headless", "--stream", name, "--markers", "cues")
    assert all(word in several.output for word in (name, "other", "--stream"))
    assert "--labels" in unlabeled.output
    assert "No marker stream called 'cues'" in no_markers.output
    assert several.exit_code == unlabeled.exit_code == no_markers.exit_code == 1
    assert not Path("recordings").exists()


def test_markers_that_match_nothing_are_listed_and_still_recorded(cli, name):
    with SimulatedAmplifier(name, cue_every=1, faults=["twin-streams"]):
        flags = ("--markers", f"{name}-markers", "--events", "left=1,right=2", "--out", "out")
        result = cli("run", "--stream", name, *flags, "--headless", "--duration", 4)
    assert result.exit_code == 1
    assert "No marker matches" in result.output
    assert "'left'" in result.output or "'right'" in result.output
    assert len(recorded("out").stamps) > 500
