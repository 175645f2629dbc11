import numpy as np
import pytest
import pyxdf
from support import predictions, summary

from bci_online.eeg.inputs import Samples
from bci_online.files.xdf_reader import XdfFile

OPENBCI = (
    *("--labels", "C3,C4,Cz,FC1,FC2,FC5,FC6,CP1,CP2,CP5,CP6", "--events", "left=2,right=3"),
    *("--calibration-trials", 8, "--headless"),
)
SWITCH = ("--events", "left=switch,3,0,2,right=switch,3,2,2", "--calibration-trials", 4)
UNNAMED = ("--labels", "C3,C4,Cz")
AWKWARD = {  # the flags, and what the message or the result says
    "ant_eego_129": (("--events", "left=128@1574241,right=128@1575241"), "No trial was scored"),
    "clock_resets": ((*UNNAMED, "--events", "left=XXX,right=Blah"), "against chance"),
    "dsi7": (
        ("--events", "left=1.4,0,10,12,15,right=1.4,1,10,12,15"),
        "of 2 cued",
    ),  # sent on every frame
    "empty_streams": ((), "No usable channels"),
    "gusbamp_mi": (SWITCH, "of 28 correct"),
    "gusbamp_no_footer": (SWITCH, "of 1 correct"),
    "minimal": (UNNAMED, "sampled at 10 Hz"),
    "muse_four_streams": ((), "No usable channels"),
    "openbci_cut_off": (OPENBCI, "no markers"),
    "openbci_dropouts": (OPENBCI, "samples were lost"),
    "openbci_no_samples": (OPENBCI, "no EEG samples"),
    "openbci_two_marker_streams": (OPENBCI, "of 12 correct"),
}


def test_another_labs_amplifier_is_decoded_by_the_starter(cli, data):
    for file in sorted(data.glob("openbci/A/*.xdf")):
        cli("replay", file, *OPENBCI, "--out", file.stem)
    tallies = [summary(f"rec{number}") for number in range(1, 7)]
    assert sum(tally["n_test"] for tally in tallies) == 72
    assert sum(tally["n_correct"] for tally in tallies) >= 52
    assert not any(tally["trained_on_this_data"] for tally in tallies)


def test_results_on_training_files_are_marked(cli, data):
    file = data / "physionet/S001/S001R04.edf"
    result = cli("replay", file, "--events", "left=T1,right=T2", "--headless", "--out", "out")
    assert summary("out")["trained_on_this_data"]
    assert "trained on this data" in result.output


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_files_replay_or_say_why_not(cli, data, name):
    flags, expected = AWKWARD[name]
    assert expected in cli("replay", data / f"xdf/{name}.xdf", *flags, "--headless").output
    described = cli("inspect", data / f"xdf/{name}.xdf")
    assert described.exit_code == 0
    assert "Stream " in described.output


@pytest.mark.parametrize("name", ["clock_resets", "dsi7", "gusbamp_mi", "minimal"])
def test_our_reader_agrees_with_pyxdf(data, name):
    file = XdfFile(data / f"xdf/{name}.xdf")
    for theirs in pyxdf.load_xdf(file.path, synchronize_clocks=False, dejitter_timestamps=False)[0]:
        stream = file.streams[theirs["info"]["stream_id"]]
        ours = Samples.join([samples for _, samples in file.samples(stream.chunks)])
        np.testing.assert_allclose(ours.stamps, theirs["time_stamps"], rtol=0, atol=1e-5)
        strings = stream.header.sample_format == "string"
        values = np.vectorize(bytes.decode)(ours.values) if strings else ours.values
        np.testing.assert_array_equal(values, theirs["time_series"])


def test_no_decision_spans_a_dropout(cli, data):
    path = data / "xdf/openbci_dropouts.xdf"
    cli(
        "replay",
        path,
        *OPENBCI,
        "--calibration",
        "none",
        "--events",
        "left=2,left=111,right=3",
        "--out",
        "out",
    )
    stamps = pyxdf.load_xdf(path, select_streams=2, dejitter_timestamps=False)[0][0]["time_stamps"]
    spoiled = []
    for row in predictions("out"):
        cue = np.argmax(stamps >= stamps[0] + float(row["onset_s"]))
        if np.diff(stamps[cue + 31 : cue + 281]).max() >= 1:
            spoiled.append(row["prediction"])
    assert spoiled
    assert not any(spoiled)
