import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import pyxdf
from support import simulate

from bci_online.eeg.inputs import ClockOffset, Lost, Marker, Opened, Samples
from bci_online.errors import UserError
from bci_online.files import xdf_format as xdf
from bci_online.files.recorder import Recorder
from bci_online.files.recording import open_recording
from bci_online.files.xdf_reader import XdfFile
from bci_online.session.commands import (
    Note,
)
from bci_online.session.settings import Settings

HOSTILE = '</info><b>=1+1 & "\x00\x1b[2J \u00e9\U0001f9e0'


def flattened(inputs):
    """Return inputs with one entry per sample, so that chunking makes no difference."""
    flat = []
    for item in inputs:
        if isinstance(item, Samples):
            flat += zip(item.stamps.tolist(), map(tuple, item.values.tolist()), strict=True)
        elif not (isinstance(item, ClockOffset) and item.sender == "local"):
            flat.append(item.header if isinstance(item, Opened) else item)
    return flat


@pytest.fixture
def session():
    """Record inputs of every kind, and return them."""
    take, inputs = simulate(1, n_channels=2, rate=125), []
    recorder = Recorder(Path("eeg.xdf"), Settings(stream=HOSTILE), "ab", None, inputs.append, 1000)
    recorder.open_markers(take.header)
    for start in range(0, 120, 40):
        recorder.put(Opened(take.header))
        recorder.put(ClockOffset("eeg", 1000.0 + start, 0.25))
        recorder.put(take.samples[start : start + 7])
        recorder.put(Marker(1000.5, HOSTILE, "markers"))
        recorder.put(take.samples[start + 7 : start + 20])
        recorder.put(take.samples[start + 20 : start + 40])
        recorder.put(Marker(1001.0, "769"))
        recorder.put_decision(1001.5, "{}")
        recorder.put(Note(HOSTILE, stamp=1002.0))
        recorder.put(Lost(1003.0))
    recorder.close()
    return inputs


def test_a_recording_gives_back_its_inputs_and_settings(session):
    recording = open_recording("eeg.xdf")
    assert flattened(recording.inputs(Settings())) == flattened(session)
    assert recording.settings == Settings(stream=HOSTILE)


def test_pyxdf_reads_our_recording(session):
    streams, _ = pyxdf.load_xdf("eeg.xdf", synchronize_clocks=False, dejitter_timestamps=False)
    eeg = [one for one in streams if one["info"]["channel_format"] == ["float32"]]
    sent = Samples.join([item for item in session if isinstance(item, Samples)])
    np.testing.assert_array_equal(np.concatenate([one["time_series"] for one in eeg]), sent.values)
    np.testing.assert_array_equal(np.concatenate([one["time_stamps"] for one in eeg]), sent.stamps)
    assert len(eeg) == 1, "EEGLAB imports only the first, so reconnections must not begin another"
    assert eeg[0]["clock_values"] == [0.25] * 3
    assert eeg[0]["footer"]["info"]["sample_count"] == ["120"]
    assert streams[3]["time_series"] == [[HOSTILE]] * 3


def test_a_cut_at_any_byte_leaves_a_correct_prefix_or_a_clear_error(session):
    content, whole = Path("eeg.xdf").read_bytes(), flattened(session)
    random = np.random.default_rng(0)
    lengths = []
    for cut in sorted({*range(20), *random.integers(0, len(content), 1500), len(content)}):
        Path("cut.xdf").write_bytes(content[:cut])
        try:
            read = flattened(open_recording("cut.xdf").inputs(Settings()))
        except UserError:
            assert not lengths, "a longer file must not be worse than a shorter one"
            continue
        assert read == whole[: len(read)]
        lengths.append(len(read))
    assert lengths == sorted(lengths)
    assert lengths[-1] == len(whole)


@pytest.mark.parametrize("own", [True, False])
def test_a_changed_byte_never_gives_a_traceback(session, cli, own):
    path = Path("eeg.xdf") if own else simulate(1, n_channels=2, rate=125).write_xdf("other.xdf")
    content, random = path.read_bytes(), np.random.default_rng(1)
    for _ in range(60):
        damaged = bytearray(content)
        damaged[random.integers(min(len(content), 5000))] = random.integers(256)
        Path("damaged.xdf").write_bytes(damaged)
        assert cli("inspect", "damaged.xdf").exit_code in (0, 1)


def test_left_out_stamps_and_strings_are_read_as_pyxdf_reads_them():
    header = xdf.info_xml(
        {"name": "a", "channel_count": 2, "nominal_srate": 100, "channel_format": "int16"}
    )
    random = np.random.default_rng(0)
    chunks = [xdf.file_header(), xdf.stream_header(1, header)]
    for _ in range(20):
        stamps = [struct.pack("<Bd", 8, random.random()), b"\0", b"\0"]
        body = b"".join(stamps[random.integers(3)] + random.bytes(4) for _ in range(5))
        chunks.append(struct.pack("<BIHIBB", 4, len(body) + 8, 3, 1, 1, 5) + body)
    Path("a.xdf").write_bytes(b"".join(chunks))
    file = XdfFile(Path("a.xdf"))
    ours = Samples.join([samples for _, samples in file.samples(file.streams[1].chunks)])
    (theirs,), _ = pyxdf.load_xdf("a.xdf", synchronize_clocks=False, dejitter_timestamps=False)
    np.testing.assert_array_equal(ours.values, theirs["time_series"])
    np.testing.assert_allclose(ours.stamps, theirs["time_stamps"], atol=1e-12)


def stream(n_channels=2, rate=250):
    fields = {"channel_count": n_channels, "nominal_srate": rate, "channel_format": "float32"}
    return xdf.stream_header(1, xdf.info_xml({"name": "a", "type": "EEG", **fields}))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (stream(n_channels=10**9), "1024 channels"),
        (stream(rate=1e9), "50000 Hz"),
        (stream(rate="nan"), "50000 Hz"),
        (stream() + struct.pack("<BQH", 8, 1 << 60, 3), "claims to be"),
        (stream() + struct.pack("<BIH", 4, 1 << 30, 3) + bytes(99) + xdf.boundary(), "length"),
        (stream() + struct.pack("<BBHIBQ", 1, 15, 3, 1, 8, 1 << 60), "don't fit"),
    ],
    ids=["channels", "rate", "no rate", "huge length", "wrong length", "count"],
)
def test_files_beyond_the_limits_are_refused(cli, content, cause):
    Path("a.xdf").write_bytes(xdf.file_header() + content)
    result = cli("replay", "a.xdf", "--headless")
    assert result.exit_code == 1
    assert cause in result.output


FULL_DISK = """
import resource, signal, sys
from pathlib import Path
from support import simulate, wait_until
from bci_online.eeg.inputs import Opened
from bci_online.files.recorder import Recorder
from bci_online.session.events import Notice
from bci_online.session.settings import Settings

take, heard = simulate(2), []
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, resource.RLIM_INFINITY))
recorder = Recorder(Path("eeg.xdf"), Settings(), "ab", None, heard.append, 0)
recorder.put(Opened(take.header))
recorder.put(take.samples[:1000])
wait_until(lambda: isinstance(heard[-1], Notice))
recorder.put(take.samples[1000:])
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
recorder.close()
print(*(item.text for item in heard if isinstance(item, Notice)))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="limits the file size with setrlimit")
def test_a_full_disk_is_shown_and_loses_nothing_once_there_is_room(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ":".join(map(str, Path(__file__).parents[1:3])))
    said = subprocess.check_output([sys.executable, "-c", FULL_DISK], text=True)
    assert "can't be written" in said
    assert "nothing lost" in said
    assert flattened(open_recording("eeg.xdf").inputs(Settings()))[1:] == flattened(
        [simulate(2).samples]
    )
