"""Caps by name, locked files, installing, and what other programs make of a recording."""

import configparser
import os
import subprocess
import sys
import uuid
from pathlib import Path

import numpy as np
import pylsl
import pytest
import pyxdf
import wakepy
from support import predictions, record_session, simulate, wait_until

from bci_online import api, desktop
from bci_online.atomic import LockedFile, draft_folder, newest, write_atomically
from bci_online.cli import launcher
from bci_online.devices.acquisition import connect
from bci_online.eeg.header import Channel, StreamHeader
from bci_online.eeg.inputs import Marker, Samples
from bci_online.eeg.quality import CapMonitor
from bci_online.errors import UserError, require_extra
from bci_online.files.caps import cap_names
from bci_online.files.recorder import Recorder
from bci_online.files.study import load_settings
from bci_online.report.sessions import read_session
from bci_online.session.settings import Settings

CAPS = Path(__file__).parents[2] / "configs" / "caps"


def test_a_cap_is_a_name_or_a_file_and_the_last_word_counts():
    assert cap_names() == sorted(path.stem for path in CAPS.iterdir())
    unicorn = load_settings(None, {"cap": "Unicorn"}).labels
    assert unicorn[:3] == ("Fz", "C3", "Cz")
    assert load_settings(None, {"cap": str(CAPS / "unicorn.toml")}).labels == unicorn
    write_atomically(Path("study/ours.toml"), b'labels = ["C3", "C4"]')
    write_atomically(study := Path("study/study.toml"), b'cap = "ours.toml"')
    assert load_settings(study, {}).labels == ("C3", "C4")
    assert load_settings(study, {"cap": "unicorn"}).labels == unicorn
    assert load_settings(study, {"labels": "Cz,Pz"}).labels == ("Cz", "Pz")
    with pytest.raises(UserError, match="biosemi-32, biosemi-64"):
        load_settings(None, {"cap": "biosemi"})


def test_a_trigger_channel_that_rests_high_is_no_bad_electrode():
    cap = CapMonitor(StreamHeader("a", "EEG", 250, (Channel(),) * 4))
    cap.take(np.c_[np.random.default_rng(0).normal(0, 10, (1000, 2)), np.full((1000, 2), 65280)])
    assert cap.bad_channels(["C3", "C4", "Cz", "TRG"]) == "railed: Cz"


@pytest.fixture
def open_in_excel(monkeypatch):
    """Return a set of names. As on Windows, existing files of those names can't be replaced."""
    names, replace = set(), Path.replace

    def refuse(draft, path):
        if path.name in names and path.exists():
            raise PermissionError(13, "Access is denied")
        return replace(draft, path)

    monkeypatch.setattr(Path, "replace", refuse)
    return names


def test_a_locked_files_content_waits_beside_it_until_it_can_be_written(open_in_excel):
    write_atomically(path := Path("a.csv"), b"1")
    open_in_excel.add("a.csv")
    with pytest.raises(LockedFile, match=r"a\.csv is locked .* a\.new-1\.csv"):
        write_atomically(path, b"2")
    assert (path.read_bytes(), newest(path).read_bytes()) == (b"1", b"2")
    open_in_excel.clear()
    write_atomically(path, b"3")
    assert list(Path().iterdir()) == [newest(path)] == [path]


def test_a_session_with_locked_predictions_says_so_and_loses_nothing(open_in_excel):
    def open_it(event):
        if not open_in_excel and Path("out").exists():
            Path("out/predictions.csv").write_text("run,trial\n")
            open_in_excel.add("predictions.csv")

    record_session(simulate(8, rate=125, trial_s=3), watch=open_it, out="out")
    log = Path("out/session.log").read_text()
    assert "is locked" in log
    assert "space" not in log
    assert len(read_session(Path("out")).trials) == 8
    open_in_excel.clear()
    Path("out/predictions.new-1.csv").replace(Path("out/predictions.csv"))
    assert len(predictions("out")) == 8


def test_the_computer_is_kept_awake_while_recording_and_no_longer():
    events = api.decode_stream(board="synthetic", model="none")
    next(events)
    wait_until(lambda: wakepy.modecount() == 1)
    events.close()
    assert wakepy.modecount() == 0


@pytest.mark.parametrize(
    ("receipt", "command"),
    [("uv-receipt.toml", "uv pip install --python"), ("pipx_metadata.json", "pipx inject")],
)
def test_a_missing_extra_gets_its_installers_command(monkeypatch, tmp_path, receipt, command):
    (tmp_path / receipt).touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    with pytest.raises(UserError, match=f'{command} .* "pybv>='):
        require_extra("no_such_module", "bids", "Exporting")


def test_a_missing_liblsl_gets_a_command_and_no_traceback():
    Path("liblsl.so").write_text("not a library")
    environment = os.environ | {"PYLSL_LIB": str(Path("liblsl.so").resolve())}
    command = [sys.executable, "-m", "bci_online", "demo", "--headless"]
    said = subprocess.run(command, env=environment, capture_output=True, text=True).stderr
    assert "conda install" in said
    assert "Traceback" not in said


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the desktop can't be redirected")
def test_the_shortcut_starts_the_launcher_which_works_in_the_users_home(monkeypatch, tmp_path):
    write_atomically(program := tmp_path / "my programs" / desktop.LAUNCHER, b"")
    program.chmod(0o755)
    monkeypatch.setattr("sysconfig.get_path", lambda _: str(program.parent))
    for variable in ("HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    entry = configparser.ConfigParser()
    entry.read(shortcut := desktop.add_shortcut())
    assert shortcut.parent == tmp_path / "Desktop"
    assert entry["Desktop Entry"]["Exec"] == f'"{program}"'
    for variable in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(variable, raising=False)
    with pytest.raises(SystemExit, match="no display"):
        launcher.main()
    assert (tmp_path / "bci-online" / "window.log").exists()


def test_unix_time_has_no_clock_offset_from_before_it_was_known():
    name, heard = uuid.uuid4().hex, []
    eeg = pylsl.StreamOutlet(pylsl.StreamInfo(name, "EEG", 2, 100, "float32", name))
    cues = pylsl.StreamOutlet(pylsl.StreamInfo(f"{name}-", "Markers", 1, 0, "string", f"{name}-"))
    receivers = connect(name, f"{name}-", lambda: False)
    recorder = Recorder(Path("eeg.xdf"), Settings(), "ab", None, heard.append, 0.0)
    for receiver in receivers:
        receiver.start(recorder, id)
    assert eeg.wait_for_consumers(30)
    assert cues.wait_for_consumers(30)
    eeg.push_chunk(np.zeros((10, 2), "f4"), 1.8e9)
    wait_until(lambda: Samples in map(type, heard))
    cues.push_sample(["left"], 1.8e9)
    wait_until(lambda: Marker in map(type, heard))
    for receiver in receivers:
        receiver.stop()
    recorder.close()
    streams, _ = pyxdf.load_xdf("eeg.xdf", synchronize_clocks=False)
    for stream in streams[3:]:
        np.testing.assert_allclose(
            stream["clock_values"], pylsl.local_clock() - 1.8e9, atol=30, rtol=0
        )
    assert len(streams) == 5


def test_an_abandoned_draft_folder_is_removed_and_one_in_use_is_not():
    with draft_folder(Path()) as abandoned, draft_folder(Path()) as in_use:
        os.utime(abandoned, (0, 0))
        with draft_folder(Path()):
            assert (abandoned.exists(), in_use.exists()) == (False, True)
