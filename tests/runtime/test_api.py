import subprocess
import sys
from pathlib import Path

import pytest
from support import predictions, simulate, summary
from threadpoolctl import threadpool_info, threadpool_limits

from bci_online import api
from bci_online.simulation.simulator import SimulatedAmplifier

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_example_decodes_a_stream_and_leaves_a_whole_session(name):
    command = [sys.executable, EXAMPLES / "decode_stream.py", name, f"{name}-markers"]
    with SimulatedAmplifier(name, n_channels=8, cue_every=1):
        output = subprocess.check_output(command, text=True)
    folder = Path("recordings", "sub-anonymous", "ses-001")
    assert output.count("decided") == 4
    assert summary(folder)["complete"]
    assert [trial.prediction or "" for trial in api.replay(folder)] == [
        row["prediction"] for row in predictions(folder)
    ]


def test_the_example_client_hears_self_paced_selections(name, rested):
    with (
        SimulatedAmplifier(name, n_channels=8),
        subprocess.Popen(
            [sys.executable, EXAMPLES / "client.py"], stdout=subprocess.PIPE
        ) as client,
    ):
        session = api.decode_stream(stream=name, publish=True, **rested)
        try:
            next(event for event in session if isinstance(event, api.Feedback))
            assert client.stdout.readline().strip() in (b"left", b"right")
        finally:
            client.kill()
            session.close()


def test_a_session_gives_the_caller_its_threads_back(name):
    with threadpool_limits(2), SimulatedAmplifier(name, n_channels=8):
        before = threadpool_info()
        assert list(api.decode_stream(stream=name, duration=0.5))
        assert threadpool_info() == before


def test_replay_writes_nothing_and_mistakes_raise():
    file = simulate(10).write_xdf("a.xdf")
    assert api.score(api.replay(file, calibration_trials=6), ("left", "right")).n_test == 4
    assert [path.name for path in Path().iterdir()] == ["a.xdf"]
    with pytest.raises(api.UserError, match="No marker matches"):
        api.replay(file, events="left=1,right=2")
    with pytest.raises(api.UserError, match="no model file"):
        next(api.decode_stream(model="nowhere"))
