"""The files of OpenBCI's, BrainFlow's, Unicorn's and BCI2000's programs, and packed XDF."""

import gzip
import zlib
from pathlib import Path

import numpy as np
import pytest
from brainflow import data_filter
from support import predictions, simulate

from bci_online.eeg.inputs import Marker, Samples
from bci_online.eeg.markers import CUE_CODES
from bci_online.errors import UserError
from bci_online.files.board_layout import brainflow
from bci_online.files.recording import is_recording, open_recording
from bci_online.session.settings import Settings

N = 600
EEG = np.random.default_rng(0).normal(0, 20, (N, 8)).round(3)
NUMBERS = np.r_[0:250, 260 : N + 10]  # ten samples are lost where the counter starts again
CODES = np.zeros(N)
CODES[[100, 400]] = 1, 2
EXG = [f"EXG Channel {n}" for n in range(8)]
CYTON = ["Sample Index", *EXG, *["Other"] * 13, "Timestamp", "Marker Channel"]
UNICORN = [*(f"EEG {n + 1}" for n in range(8)), *"ABCDEF", "CNT", "BAT", "VALID", "DT", "STATUS"]
ABOUT = "%OpenBCI Raw EXG Data\n%Number of channels = 8\n%Sample Rate = 250 Hz\n%Board = Cyton\n"


def lines(rows, delimiter=", ", end=""):
    return "".join(delimiter.join(f"{x:.3f}" for x in row) + f"{end}\n" for row in rows)


def cyton_rows(unit=1):
    return np.c_[NUMBERS % 256, EEG, np.zeros((N, 13)), unit * (1.7e9 + NUMBERS / 250), CODES]


def openbci(rows=None):
    body = lines(cyton_rows() if rows is None else rows, end=", 2023-11-14 22:13:20.000")
    return f"{ABOUT}{', '.join(CYTON)}, Timestamp (Formatted)\n{body}"


def unicorn(names=""):
    rest = np.tile([93.333, 1, 4], (N, 1))
    return names + lines(np.c_[EEG, np.zeros((N, 6)), NUMBERS + 1000, rest, CODES], ",")


def read(path, board=None, **settings):
    items = list(open_recording(path, board).inputs(Settings(**settings)))
    samples = Samples.join([item for item in items if isinstance(item, Samples)])
    return samples, [(item.stamp, item.text) for item in items if isinstance(item, Marker)]


def assert_whole(path, board=None):
    samples, markers = read(path, board)
    np.testing.assert_allclose(samples.values, EEG)
    np.testing.assert_allclose(samples.stamps, NUMBERS / 250)
    assert markers == [(0.4, "1"), (1.64, "2")]


def in_german_excel(text):
    rows = (line.replace(", ", ";").replace(".", ",") + ";;" for line in text.splitlines())
    return "\r\n".join(rows) + "\r\n;;;;\r\n"


@pytest.mark.parametrize(
    ("text", "encoding", "board"),
    [
        (openbci(), "ascii", None),
        (openbci(cyton_rows(unit=1000)), "ascii", None),
        (in_german_excel(openbci()), "utf-8-sig", None),
        (openbci().replace(", ", "\t"), "utf-16", None),
        (unicorn(), "ascii", "unicorn"),
        (unicorn(",".join(UNICORN) + "\n"), "ascii", "Unicorn"),
        (
            lines(np.c_[EEG, np.zeros((N, 7)), NUMBERS, np.ones(N), 1.7e9 + NUMBERS / 250, CODES]),
            "ascii",
            "unicorn",
        ),
    ],
    ids=["openbci", "milliseconds", "excel", "utf-16", "unicorn", "named", "brainflow's unicorn"],
)
def test_tables_give_their_samples_losses_and_markers(text, encoding, board):
    Path("a.csv").write_bytes(text.encode(encoding))
    assert_whole("a.csv", board)


def test_a_file_that_brainflow_wrote_needs_its_board(monkeypatch):
    monkeypatch.setattr(data_filter, "files", brainflow().files)
    data_filter.DataFilter.write_file(np.ascontiguousarray(cyton_rows().T), "a.csv", "w")
    assert_whole("a.csv", "CYTON_BOARD")
    assert open_recording("a.csv", "cyton").eeg(Settings()).labels == [""] * 8
    with pytest.raises(UserError, match="--board cyton"):
        open_recording("a.csv")
    with pytest.raises(UserError, match=r"24 columns.* fits cyton"):
        open_recording("a.csv", "cyton-daisy")


def test_an_old_openbci_file_has_no_names():
    about = "%OpenBCI Raw EEG Data\n%\n%Sample Rate = 250.0 Hz\n%First Column = SampleIndex\n"
    rows = np.c_[NUMBERS % 256, EEG, np.zeros((N, 3))]
    Path("a.txt").write_text(about + lines(rows, end=", 18:51:16.059"))
    samples, _ = read("a.txt")
    np.testing.assert_allclose(samples.values, EEG)
    np.testing.assert_allclose(samples.stamps, NUMBERS / 250)


def test_a_pause_is_a_gap_and_a_wrong_rate_and_a_cut_are_named():
    rows = cyton_rows()
    rows[300:, 22] += 60
    Path("paused.txt").write_text(openbci(rows))
    assert np.diff(read("paused.txt")[0].stamps)[299] == pytest.approx(60, abs=0.01)
    rows[:, 22] = 1.7e9 + NUMBERS / 100
    Path("slow.txt").write_text(openbci(rows)[:-100])
    slow, cut = open_recording("slow.txt").warnings
    assert "took 6 s" in slow
    assert "ends inside a row" in cut


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("#VALUE!", "not a number"), ("", "not a number"), ('"1,234"', "commas"), ("1, 2", "columns")],
)
def test_a_spoilt_cell_is_refused_with_its_line(cell, cause):
    Path("a.txt").write_text(openbci().replace(f", {EEG[20, 3]:.3f},", f", {cell},", 1))
    with pytest.raises(UserError, match=f"Line 26 .*{cause}"):
        open_recording("a.txt")


def write_bci2000(path, values, states, labels, gains, kind="int16"):
    n = len(labels)
    parameters = [
        "int SamplingRate= 250Hz 256 1 %",
        f"list ChannelNames= {n} {' '.join(labels)} % % %",
        f"floatlist SourceChOffset= {n}{' 5' * n} 0 % %",
        f"floatlist SourceChGain= {n} {' '.join(gains)} 0.003 % %",
    ]
    rest = (
        "[ State Vector Definition ] \r\nRunning 1 1 0 0\r\nStimulusCode 16 0 0 1\r\n"
        "TargetCode 5 0 2 1\r\n[ Parameter Definition ] \r\n"
        + "".join(f"Source:Signal%20Properties {one} // a remark\r\n" for one in parameters)
        + "\r\n"
    )
    first = f"BCI2000V= 1.1 HeaderLen= %6d SourceCh= {n} StatevectorLen= 4 DataFormat= {kind}\r\n"
    rows = np.zeros(len(values), [("values", kind, n), ("states", "<u4")])
    rows["values"], rows["states"] = values + 5, 1 + (states[0] << 1) + (states[1] << 17)
    Path(path).write_bytes((first % len(first % 0 + rest) + rest).encode() + rows.tobytes())


@pytest.mark.parametrize("kind", ["int16", "int32", "float32"])
def test_bci2000_has_gains_names_and_two_kinds_of_codes(kind):
    counts, states = np.rint(EEG[:, :3] * 10), np.zeros((2, N), int)
    states[0, 100:200], states[1, 250:500] = 769, 2
    write_bci2000("a.dat", counts, states, ["C3", "EEG%20C4", "%"], ["0.1", "2muV", "1e-3mV"], kind)
    header = open_recording("a.dat").eeg(Settings())
    assert (header.rate, header.labels) == (250, ["C3", "EEG C4", ""])
    samples, markers = read("a.dat")
    np.testing.assert_allclose(samples.values * header.microvolts, counts * [0.1, 2, 1])
    assert markers == [(0.4, "769"), (1.0, "2")]
    assert read("a.dat", markers="targetcode")[1] == [(1.0, "2")]
    Path("a.dat").write_bytes(Path("a.dat").read_bytes().replace(b"250Hz", b"fast!"))
    with pytest.raises(UserError, match=r"header .* damaged"):
        open_recording("a.dat")


def test_a_table_and_packed_xdf_give_the_decisions_of_plain_xdf(cli):
    take = simulate(6, trial_s=3)
    plain, n = take.write_xdf("a.xdf").read_bytes(), len(take.samples.stamps)
    Path("gzip.xdfz").write_bytes(gzip.compress(plain[:999], 1) + gzip.compress(plain[999:], 1))
    Path("zlib.xdfz").write_bytes(zlib.compress(plain, 1))
    codes = np.zeros(n)
    for marker in take.markers:
        codes[np.abs(take.samples.stamps - marker.stamp).argmin()] = CUE_CODES[marker.text]
    rows = np.c_[np.arange(n) % 256, take.samples.values, np.zeros((n, 13)), np.full(n, 2e9), codes]
    Path("a.csv").write_text(lines(rows, "\t"))
    flags = ["--board", "cyton", "--labels", ",".join(take.header.labels), "--headless"]
    decisions = []
    for name in ("a.xdf", "gzip.xdfz", "zlib.xdfz", "a.csv"):
        cli("replay", name, *flags, "--calibration-trials", 2, "--out", f"out-{name}")
        decisions.append([row["prediction"] for row in predictions(f"out-{name}")])
    assert decisions == [decisions[0]] * 4
    assert any(decisions[0])
    assert cli("report", "out-a.csv").exit_code == 0
    Path("plain.xdfz").write_bytes(plain)
    assert "can't be unpacked" in cli("inspect", "plain.xdfz").output


def test_only_recordings_are_taken_from_a_folder():
    for name, text in {
        "a.txt": openbci(),
        "notes.txt": "left",
        "b.csv": unicorn(),
        "c.dat": "x",
    }.items():
        Path(name).write_text(text)
    assert [path.name for path in Path().iterdir() if is_recording(path)] == ["a.txt"]
    Path("people.csv").write_text("id,age,a,b,c,d,e\nP01,20,1,2,3,4,5\n")
    assert [path.name for path in Path().glob("*.csv") if is_recording(path, "unicorn")] == [
        "b.csv"
    ]


def test_a_renamed_brainvision_set_and_a_stream_without_a_rate_are_refused_with_the_cause(cli):
    take = simulate(1)
    take.raw().export("old.vhdr", verbose="error")
    for path in list(Path().glob("old.*")):
        path.rename(path.with_stem("new"))
    assert "DataFile=new.eeg" in cli("inspect", "new.vhdr").output
    path = take.write_xdf("a.xdf")
    path.write_bytes(path.read_bytes().replace(b"srate>250", b"srate>000"))
    assert "declares no sampling rate" in cli("replay", path, "--headless").output
