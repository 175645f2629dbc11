import json
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from pythonosc.dispatcher import Dispatcher
from pythonosc.osc_server import BlockingOSCUDPServer
from support import new_engine, predictions, simulate, summary, wait_until

from bci_online.devices.send import Sender
from bci_online.errors import UserError
from bci_online.session.commands import Abort, Finish, Pause, Resume, Start
from bci_online.session.messages import Connect
from bci_online.session.settings import Settings
from bci_online.simulation.simulator import SimulatedAmplifier

needs_pty = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")


class Listener:
    def __init__(self):
        self.socket, self.messages = socket.socket(type=socket.SOCK_DGRAM), []
        self.socket.bind(("127.0.0.1", 0))
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**22)
        self.url = f"udp://127.0.0.1:{self.socket.getsockname()[1]}"
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        while True:
            self.messages.append(json.loads(self.socket.recv(4096)))

    def of(self, kind):
        return [one for one in self.messages if one["type"] == kind]

    def until(self, state):
        wait_until(lambda: [one["state"] for one in self.of("state")[-1:]] == [state])


@pytest.fixture
def listener():
    return Listener()


def sent(url, **simulated):
    """Return the test trials of a session that sends, and its complaints about the receiver."""
    engine, _ = new_engine(send=url)
    engine.outputs.append(Sender(engine.settings, engine.source.classes, (notices := []).append))
    for item in (Start(), *simulate(10, **simulated).inputs()):
        engine.feed(item)
    return engine, engine.status().trials[6:], notices


def test_the_demo_runs_without_a_display_sends_each_trial_and_replays(
    cli, start, listener, monkeypatch
):
    for variable in ("QT_QPA_PLATFORM", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(variable, raising=False)
    Path("short.toml").write_text("calibration_trials = 4\n[timing]\ntrials_per_class = 2\n")
    flags = ("--config", "short.toml", "--task", "targets", "--send", listener.url)
    demo = start("demo", *flags, *["--headless"] * (sys.platform != "linux"))
    output = demo.communicate()[0]
    assert demo.returncode == 0, output
    rows = predictions(folder := Path("recordings", "sub-simulated", "ses-001"))
    tally = summary(folder)
    assert (tally["simulated"], tally["complete"], tally["n_test"]) == (True, True, 4)
    assert (folder / "calibrated.bcimodel").exists()
    tests = [int(row["trial"]) for row in rows if row["outcome"] and row["prediction"]]
    assert [one["trial"] for one in listener.of("decision")] == tests
    assert len(tests) == 4
    assert listener.messages[-1] == {"type": "state", "state": "stopped"}
    before = len(listener.messages)
    cli("replay", folder / "eeg.xdf", "--headless")
    assert predictions(folder.with_name("replay-001")) == rows
    assert len(listener.messages) == before


def test_a_pause_an_abort_a_lost_stream_and_the_end_each_say_stopped(name, operate, listener):
    settings = Settings(stream=name, calibration="none", send=listener.url, timing={"baseline": 0})
    with SimulatedAmplifier(name, n_channels=8) as amplifier:
        operator = operate(Connect(settings))
        operator.until(lambda view: view.step == "cap")
        wait_until(lambda: len(listener.messages) >= 2)  # a heartbeat, and nothing else
        assert {one["state"] for one in listener.messages} == {"stopped"}
        for go, halt in ((Start(), Pause()), (Resume(), Abort()), (Start(), None)):
            operator.send(go)
            listener.until("running")
            operator.send(halt) if halt else amplifier.strike("restart")
            listener.until("stopped")
        listener.until("running")
        operator.quit()
    listener.until("stopped")
    state = "stopped"
    for message in listener.messages:
        state = message.get("state", state)
        assert message["type"] == "state" or state == "running"


def test_an_artifact_is_sent_without_a_prediction(listener):
    _, trials, _ = sent(listener.url, strikes={8: "clench"})
    wait_until(lambda: len(listener.of("decision")) == 4)
    assert (trials[1].status, bool(trials[1].prediction)) == ("artifact", True)
    expected = [trial.prediction if trial.status == "ok" else None for trial in trials]
    assert [one["prediction"] for one in listener.of("decision")] == expected


def test_osc_reaches_python_oscs_server():
    dispatcher, heard = Dispatcher(), []
    dispatcher.map("/bci/decision", lambda _, *values: heard.append(values))
    with BlockingOSCUDPServer(("127.0.0.1", 0), dispatcher) as server:
        _, trials, _ = sent(f"osc://127.0.0.1:{server.server_address[1]}")
        while len(heard) < len(trials):
            server.handle_request()
    for values, trial in zip(heard, trials, strict=True):
        assert (values[1], *values[3:6]) == (trial.trial, trial.label, trial.prediction, "ok")
        assert values[6:] == pytest.approx(trial.probabilities, abs=1e-6)


@needs_pty
def test_a_serial_port_gets_lines_or_one_byte_per_class():
    ours, theirs = os.openpty()
    with os.fdopen(ours, "rb") as port:
        engine, trials, _ = sent(f"serial://{os.ttyname(theirs)}?baud=9600")
        lines = (json.loads(line) for line in port)
        decisions = (one["prediction"] for one in lines if one["type"] == "decision")
        assert [next(decisions) for _ in trials] == [trial.prediction for trial in trials]
        engine.feed(Finish())
        assert next(lines)["state"] == "stopped"
        _, trials, _ = sent(f"serial://{os.ttyname(theirs)}?left=76&right=82")
        assert port.read(4).decode() == "".join(one.prediction[0].upper() for one in trials)


def test_a_receiver_that_is_gone_is_reported_once_and_stops_nothing():
    with socket.socket(type=socket.SOCK_DGRAM) as ours:
        ours.bind(("127.0.0.1", 0))
        ours.connect(ours.getsockname())  # keeps the port ours, and refuses all others
        _, trials, notices = sent(f"udp://127.0.0.1:{ours.getsockname()[1]}")
    assert all(trial.prediction for trial in trials)
    assert ["takes no messages" in notice.text for notice in notices] == [True]


@needs_pty
def test_an_unplugged_serial_device_is_reported():
    ours, theirs = os.openpty()
    engine, _, notices = sent(f"serial://{os.ttyname(theirs)}")
    os.close(ours)
    engine.feed(Pause())
    assert "takes no messages" in wait_until(lambda: notices)[0].text


@pytest.mark.parametrize("url", ["udp://127.0.0.1", "127.0.0.1:5", "serial://nowhere?lft=1"])
def test_a_mistyped_address_is_refused(url):
    with pytest.raises(UserError, match="Nothing can be sent"):
        Sender(Settings(send=url), ("left", "right"), print)


def test_a_replay_sends_at_real_speed_and_only_by_its_own_flag(cli, listener):
    file = simulate(2, trial_s=3.5).write_xdf("a.xdf")
    Path("study.toml").write_text(f'calibration = "none"\nsend = ["{listener.url}"]\n')
    cli("replay", file, "--config", "study.toml", "--headless", "--out", "quiet")
    assert predictions("quiet")[0]["prediction"]
    assert not listener.messages
    began = time.monotonic()
    cli("replay", file, "--calibration", "none", "--send", listener.url)
    assert time.monotonic() - began > 10.9
    assert len(listener.of("decision")) == 2


def test_the_example_receiver_obeys_and_halts_when_the_session_falls_silent():
    example = Path(__file__).parents[2] / "examples" / "receiver.py"
    with subprocess.Popen([sys.executable, example, "0"], stdout=subprocess.PIPE) as receiver:
        try:
            port = int(receiver.stdout.readline().split()[-1])
            _, trials, _ = sent(f"udp://127.0.0.1:{port}")
            said = [receiver.stdout.readline().strip().decode() for _ in range(5)]
        finally:
            receiver.kill()
    assert said == [*(f"move {trial.prediction}" for trial in trials), "halt"]
