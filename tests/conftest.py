import contextlib
import os
from pathlib import Path

# The matrices are small, and the tests run side by side.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"
os.environ["QT_QPA_PLATFORM"] = "offscreen"
os.environ["WAKEPY_FAKE_SUCCESS"] = "1"

import pytest  # noqa: E402
from click.testing import CliRunner  # noqa: E402

from bci_online.cli import main  # noqa: E402
from bci_online.devices.confine import confine_to_this_machine  # noqa: E402

# Ports of its own for each test process, below the range that the system hands out.
confine_to_this_machine(base_port=18000 + 64 * (os.getpid() % 200))

REAL_EEG = Path(os.environ.get("BCI_ONLINE_DATA") or Path(__file__).parents[2] / "shared" / "data")


@pytest.fixture(autouse=True)
def own_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data():
    if not REAL_EEG.is_dir():
        pytest.skip("needs real EEG: set BCI_ONLINE_DATA")
    return REAL_EEG.resolve()


@pytest.fixture(scope="session")
def cli():
    """Run a command in this process. Anything but an orderly exit fails the test."""
    return lambda *args: CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


@pytest.fixture(scope="session")
def world():
    from world import World

    return World()


@pytest.fixture(scope="session")
def models(world):
    from world import CLASSIC

    return {name: world.model(name) for name in CLASSIC}


@pytest.fixture(params=["sp-mdm", "mdm", "tangent", "spd-mani-net", "spd-mani-net-reg"])
def name(request):
    return request.param


@pytest.fixture(scope="session")
def rested(tmp_path_factory):
    """The settings of a self-paced session that needs no calibration, and selects all the time."""
    from support import record_session, simulate

    out = tmp_path_factory.mktemp("rested")
    with contextlib.chdir(out):
        record_session(simulate(8, rate=125, trial_s=8), out="one", calibration_trials=8)
    return {
        "model": str(out / "one" / "calibrated.bcimodel"),
        "calibration": "none",
        "self_paced": True,
        "control": {"threshold": 0.01, "dwell": 0, "shortest_interval": 0},
    }
