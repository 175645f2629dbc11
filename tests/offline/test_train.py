import hashlib
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import mne
import pytest
from support import predictions, simulate, summary

import bci_online
from bci_online.decoders.description import described
from bci_online.decoders.model_file import load_model
from bci_online.eeg.header import SIMULATED_SOURCE, StreamHeader
from bci_online.files.recorder import Recorder
from bci_online.session.commands import Start
from bci_online.session.settings import Settings


def rewrite(path, change):
    raw = mne.io.read_raw(path, preload=True, verbose="error")
    change(raw).save(path, overwrite=True, verbose="error")


def test_a_model_says_what_it_was_trained_on_and_training_repeats(people, succeed):
    for out in ("first", "second"):
        succeed("train", people, "--exclude", "P1", "--credit", "Our lab", "--out", out)
    model = load_model("first")
    assert Path("first").read_bytes() == Path("second").read_bytes()
    assert dict(described(model))["Trained on"] == "2 people, 59 trials, 4 files"
    assert model.origin["credit"] == "Our lab"
    for path in people.glob("*/*"):
        known = model.trained_on(hashlib.sha256(path.read_bytes()).hexdigest())
        assert known == (path.parent.name != "P1")


@pytest.mark.parametrize("decoder", ["sp-mdm", "spd-mani-net-reg"])
def test_one_person_and_three_classes_are_enough(succeed, quick, decoder):
    Path("me").mkdir()
    take = simulate(30, ("left", "right", "feet"), rate=128.0)
    take.raw().save("me/run_raw.fif", verbose="error")
    succeed("train", "me", "--decoder", decoder, *quick, "--out", "model")
    model = load_model("model")
    assert (model.classes, model.origin["people"]) == (("left", "right", "feet"), ["me"])
    assert model.source.mirror is None


def test_channels_that_are_missing_or_dead_are_left_out_aloud(people, succeed):
    shutil.copytree(people, "data")
    rewrite("data/P1/run2_raw.fif", lambda raw: raw.drop_channels("Cz"))
    for path in Path("data").glob("*/*"):
        rewrite(path, lambda raw: raw.apply_function(lambda x: 0 * x, "C4"))
    output = succeed("train", "data", "--out", "model")
    assert "Cz (P1 lacks it)" in output
    assert "C4 (flat in most trials)" in output
    assert not {"Cz", "C4"} & set(load_model("model").channels)


def record(folder, seed, simulated=False):
    """Keep a session whose channels and markers only its recorded settings explain."""
    take = simulate(8, rate=128.0, seed=seed)
    labels = [channel.label for channel in take.header.channels]
    xml = take.header.xml.replace("label>", "note>")
    take.header = StreamHeader.from_xml(xml if simulated else xml.replace(SIMULATED_SOURCE, "amp"))
    take.markers = [replace(one, text=f"cue {one.text}") for one in take.markers]
    events = {name: f"cue {name}" for name in ("left", "right")}
    path = Path("recordings", folder, "eeg.xdf")
    path.parent.mkdir(parents=True)
    recorder = Recorder(path, Settings(labels=labels, events=events), list(events), None, id, 0)
    recorder.open_markers(StreamHeader("cues", "Markers", 0, ()))
    for item in (Start(), *take.inputs()):
        recorder.put(item)
    recorder.close()


def test_the_recordings_folder_is_data_without_its_simulated_sessions(succeed):
    for seed, folder in enumerate(("sub-A/ses-001", "sub-A/ses-002", "sub-B/ses-001")):
        record(folder, seed)
    record("sub-demo/ses-001", 9, simulated=True)
    Path("recordings/README.md").write_text("Sessions go here.", encoding="utf-8")

    def trained_on(*arguments):
        succeed("train", *arguments, "--out", "model")
        return dict(described(load_model("model")))["Trained on"]

    assert trained_on("recordings") == "2 people, 24 trials, 3 files"
    assert (
        trained_on("recordings", "--simulated", "--exclude", "B") == "2 people, 24 trials, 3 files"
    )
    assert load_model("model").origin["people"] == ["sub-A", "sub-demo"]
    assert trained_on("recordings/sub-A") == "1 person, 16 trials, 2 files"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--exclude P7", "the people are P0, P1, P2"),
        ("--events left=x,right=y", "The markers seen are"),
        ("--classes left,right,feet", "no usable training trial of feet"),
        ("--decoder spmdm", "choose from sp-mdm"),
        ("--band 30,8", "a band is [low, high]"),
        ("--band 8,100", "128 Hz"),
        ("--drop Oz", "--drop names Oz"),
    ],
)
def test_mistakes_get_a_message(people, cli, flags, message):
    result = cli("train", people, "--out", "model", *flags.split())
    assert result.exit_code != 0
    assert message in result.output
    assert not Path("model").exists()


def test_unfit_folders_and_outputs_get_a_message(people, cli):
    shutil.copytree(people, "data")
    assert "no folder" in cli("train", "absent", "--out", "model").output
    assert "is not a model" in cli("train", "data", "--out", "data/P0/run2_raw.fif").output
    shutil.copy("data/P0/run2_raw.fif", "data/P1/copy_raw.fif")
    assert "is a copy of" in cli("train", "data", "--out", "model").output
    shutil.move("data/P1/copy_raw.fif", "data")
    assert "beside them" in cli("train", "data", "--out", "model").output


def test_without_the_extras_training_works_or_says_what_to_install(people, tmp_path):
    script = """if True:
        import sys
        from importlib.machinery import PathFinder
        find, absent = PathFinder.find_spec, ("torch", "moabb", "pandas", "distributed")
        PathFinder.find_spec = lambda name, *rest: None if name in absent else find(name, *rest)
        from click.testing import CliRunner
        from bci_online.cli import main
        for words in ("train tangent", "train spd-mani-net", "validate sp-mdm"):
            command, decoder = words.split()
            arguments = [command, sys.argv[1], "--decoder", decoder, "--out", sys.argv[2]]
            print(CliRunner().invoke(main, arguments, catch_exceptions=False).output)
    """
    command = [sys.executable, "-c", script, people, tmp_path / "model"]
    root = Path(bci_online.__file__).parents[1]
    printed = subprocess.check_output(command, cwd=root)
    assert load_model("model").decoder == "tangent"
    assert b'pip install ".[net]"' in printed
    assert b'pip install ".[offline]"' in printed


def test_a_held_out_physionet_person_is_decoded(data, succeed):
    events = ("--events", "left=T1,right=T2")
    succeed("train", data / "physionet", *events, "--exclude", "S007", "--out", "model")
    runs = sorted(data.glob("physionet/S007/*.edf"))
    flags = ("--model", "model", "--calibration-trials", 9, "--headless")
    succeed("replay", *runs, *events, *flags, "--out", "out")
    assert summary("out")["n_test"] == 36
    assert summary("out")["n_correct"] >= 30

    swapped = ("--events", "left=T2,right=T1")
    succeed("replay", *runs, *swapped, *flags, "--out", "unlabeled")
    assert [row["p_left"] for row in predictions("unlabeled")] == [
        row["p_left"] for row in predictions("out")
    ]
    labeled = ("--calibration", "labeled", "--calibration-trials", 22)
    succeed("replay", *runs, *swapped, *flags, *labeled, "--out", "labeled")
    assert summary("labeled")["accuracy"] >= 0.75


def test_the_starter_decodes_another_labs_cap(data, succeed):
    flags = "--labels C3,C4,Cz,FC1,FC2,FC5,FC6,CP1,CP2,CP5,CP6 --events left=2,right=3"
    right = 0
    for path in data.glob("openbci/A/*.xdf"):
        succeed(
            "replay",
            path,
            *flags.split(),
            "--calibration-trials",
            8,
            "--headless",
            "--out",
            path.stem,
        )
        right += summary(path.stem)["n_correct"]
    assert right >= 52
