import csv
import json
import shutil
import subprocess
import sysconfig
from dataclasses import replace
from pathlib import Path

import mne_bids
import numpy as np
import pytest
from support import assert_same_predictions, predictions, simulate

from bci_online.eeg.inputs import Lost, Marker, Opened
from bci_online.session.commands import (
    Note,
)

pytestmark = pytest.mark.filterwarnings("ignore:Unable to map the following column")


def export(cli, folder):
    result = cli("export", folder, "--bids", "bids")
    assert result.exit_code == 0, result.output
    return result.output


def read_back(subject="anonymous", run="01"):
    path = mne_bids.BIDSPath(subject, "001", "motorimagery", run=run, datatype="eeg", root="bids")
    events = path.copy().update(suffix="events", extension=".tsv").fpath
    with events.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return mne_bids.read_raw_bids(path, verbose="error"), rows


def contents():
    return {path: path.read_bytes() for path in Path("bids").rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("faults", "volts"),
    [((), 1e-6), (("no-unit",), 1), (("wrong-unit",), 1e-6), (("int32", "dc-offset"), 0.02235e-6)],
)
def test_mne_bids_reads_the_same_samples_and_events(faults, volts, record, cli):
    take = simulate(10, rate=125.0, faults=("flat", *faults), strikes={8: "gap"})
    folder = record(take)
    export(cli, folder)
    raw, rows = read_back()

    np.testing.assert_allclose(raw.get_data().T, take.samples.values.astype(float) * volts, 1e-7)
    assert raw.info["sfreq"] == 125
    assert raw.ch_names == [channel.label for channel in take.header.channels]
    assert raw.info["bads"] == ["FC3"]
    cues = raw.annotations[raw.annotations.description != "BAD boundary"]
    assert list(cues.description) == [marker.text for marker in take.markers]
    samples = np.searchsorted(take.samples.stamps, [one.stamp - 1e-3 for one in take.markers])
    assert np.round(cues.onset * 125).tolist() == samples.tolist()
    (gap,) = (int(row["sample"]) for row in rows if row["trial_type"] == "BAD boundary")
    assert gap == np.diff(take.samples.stamps).argmax() + 1
    exported = [
        {key: value.replace("n/a", "") for key, value in row.items()} | {"label": row["trial_type"]}
        for row in rows
        if row["trial"] != "n/a"
    ]
    assert_same_predictions(exported, predictions(folder))


def test_replayed_files_become_runs_that_replay_the_same(small_take, cli):
    small_take.raw().save("a_raw.fif", verbose="error")
    files = ("a_raw.fif", simulate(4, rate=125.0, seed=5).write_xdf("b.xdf"))
    flags = ("--headless", "--calibration-trials", 6, "--out")
    cli("replay", *files, *flags, "first")
    export(cli, "first")
    assert [row["trial"] for row in read_back(run="02")[1]] == ["13", "14", "15", "16"]
    cli("replay", *sorted(Path("bids").rglob("*.vhdr")), *flags, "second")
    assert_same_predictions(predictions("first"), predictions("second"), 1e-5)

    Path("b.xdf").unlink()
    result = cli("export", "first", "--bids", "other")
    assert result.exit_code == 1
    assert "b.xdf has moved" in result.output


def test_a_stream_that_returns_changed_is_another_run(small_take, record, cli):
    faster = simulate(2, rate=250.0, faults=("extra-channels", "repeated-labels"))
    export(
        cli, record([*small_take.inputs(), Lost(1.0), Opened(faster.header), *faster.inputs()[1:]])
    )
    raw, rows = read_back(run="02")
    assert (raw.info["sfreq"], raw.n_times) == (250, len(faster.samples.stamps))
    assert raw.get_channel_types()[:4] == ["stim", "misc", "misc", "eeg"]
    assert [(row["trial"], row["sample"]) for row in rows] == [("13", "1000"), ("14", "2000")]


def test_nothing_private_gets_out(small_take, record, cli, tmp_path):
    xml = small_take.header.xml.replace("amplifier", "SECRET-1234")
    xml = xml.replace("<hostname>", "<hostname>SECRET").replace(
        "<hostname />", "<hostname>SECRET</hostname>"
    )
    inputs = [Opened(small_take.header.from_xml(xml)), *small_take.inputs()[1:]]
    inputs += [Note("SECRET", stamp=1040.0), Marker(1041.0, r"C:\SECRET\task.py", "markers")]
    inputs += [Marker(1042.0, "T0", "markers"), Marker(1043.0, "786")]
    assert "free text were left out: 1" in export(
        cli, record(inputs, out="SECRET", stream="SECRET")
    )
    for path, content in contents().items():
        assert b"secret" not in content.lower() + str(path).lower().encode()
        assert tmp_path.name.encode() not in content
    assert {"marker_t0", "cross"} <= set(read_back()[0].annotations.description)


def test_a_study_keeps_people_apart_and_overwrites_nothing(record, cli):
    take = simulate(2, rate=125.0, n_channels=3)
    for participant in ("P-01", "P_01", "Zoë", "李"):
        folder = record(take, participant=participant)
    record(take, participant="robot", simulated=True)
    cli("replay", folder, "--headless")
    output = export(cli, "recordings")
    assert "it is simulated" in output
    assert "it has the EEG of" in output
    people = sorted(path.name for path in Path("bids").glob("sub-*"))
    assert [name.split("x")[0] for name in people] == ["sub-P01", "sub-P01", "sub-Zoe", "sub-"]

    before = contents()
    assert export(cli, "recordings").count("is already in") == 4
    assert contents() == before
    export(cli, record(take, participant="P_01", out="elsewhere/ses-001"))
    assert sorted(path.name for path in Path("bids", people[1]).iterdir()) == ["ses-001", "ses-002"]
    assert before.items() <= contents().items()
    assert "neither empty nor a BIDS" in cli("export", folder, "--bids", "recordings").output


def test_the_validator_finds_no_error(small_take, record, cli):
    record(small_take, participant="Zoë-1", self_paced=True)
    record(small_take, participant="P2", task="targets", group="a", feedback={"rate": 2})
    record(simulate(2, faults=("extra-channels", "nan"), strikes={1: "gap"}))
    unnamed = simulate(1, faults=("no-labels",))
    record([Opened(unnamed.header), unnamed.samples], model="none")
    export(cli, "recordings")
    validator = shutil.which("bids-validator-deno", path=sysconfig.get_path("scripts"))
    run = subprocess.run([validator, "bids", "--json"], capture_output=True, check=False)
    issues = json.loads(run.stdout)["issues"]["issues"]
    assert [issue for issue in issues if issue["severity"] == "error"] == []


def test_what_the_lab_filled_in_is_kept(record, cli):
    take = simulate(2, rate=125.0, n_channels=3)
    export(cli, record(take, participant="P1"))
    filled = {
        "participants.tsv": "participant_id\tage\tgroup\nsub-P1\t31\tstroke\n",
        "participants.json": '{"age": {"Description": "Ours"}, "group": {"Description": "Arm"}}',
        "dataset_description.json": '{"Name": "Ours", "BIDSVersion": "1.9.0", "Authors": ["Us"]}',
        "README": "Ours",
    }
    for name, text in filled.items():
        Path("bids", name).write_text(text, encoding="utf-8")
    record(take, participant="P1")
    record(take, participant="P2")
    export(cli, "recordings")
    filled["participants.tsv"] += "sub-P2\tn/a\tn/a\n"
    assert {name: Path("bids", name).read_text(encoding="utf-8") for name in filled} == filled


def test_the_group_and_the_outcomes_are_carried(small_take, record, cli):
    record(simulate(2, rate=125.0, n_channels=3), participant="P1", model="none")
    arm = {"group": "=late\tstart", "sham": True, "feedback": {"rate": 2}}
    folder = record(small_take, participant="P2", **arm)
    export(cli, "recordings")
    with Path("bids/participants.tsv").open(encoding="utf-8-sig", newline="") as file:
        groups = [row["group"] for row in csv.DictReader(file, delimiter="\t")]
    assert groups == ["n/a", "'=late start"]
    assert "group" in json.loads(Path("bids/participants.json").read_text(encoding="utf-8"))
    (sidecar,) = Path("bids/sub-P2").rglob("*_eeg.json")
    assert json.loads(sidecar.read_text(encoding="utf-8"))["BciOnline"]["Sham"]
    shown = [(row["outcome"], row["time_to_outcome_s"]) for row in predictions(folder)[6:]]
    assert all(map(all, shown))
    exported = [(row["outcome"], row["time_to_outcome_s"]) for row in read_back("P2")[1]]
    assert exported == [("n/a", "n/a")] * 6 + shown


def test_types_the_reference_and_ordinary_rights(record, cli):
    take = simulate(2, rate=125.0)
    declared = {"C3": "EEG", "C4": "EEG", "Fp1": "EOG", "arm": "EMG", "belt": "Resp", "ECG": "EEG"}
    declared |= {"Ch7": "EEG", "AccX": "EEG"}
    channels = "".join(
        f"<channel><label>{label}</label><type>{kind}</type><unit>uV</unit></channel>"
        for label, kind in declared.items()
    )
    reference = "<reference><label>M1</label><label>M2</label></reference>"
    xml = take.header.xml.partition("<desc>")[0]
    xml += f"<desc><channels>{channels}</channels>{reference}</desc></info>"
    export(cli, record(replace(take, header=take.header.from_xml(xml)), model="none"))
    raw, _ = read_back()
    assert raw.get_channel_types() == ["eeg", "eeg", "eog", "emg", "resp", "ecg", "eeg", "misc"]
    np.testing.assert_allclose(raw.get_data().T, take.samples.values.astype(float) * 1e-6, 1e-7)
    (sidecar,) = Path("bids").rglob("*_eeg.json")
    assert json.loads(sidecar.read_text(encoding="utf-8"))["EEGReference"] == "M1, M2"

    Path("ordinary").mkdir()
    Path("ordinary/file").touch()
    modes = {Path(name).stat().st_mode for name in ("ordinary", "ordinary/file")}
    assert {path.stat().st_mode for path in Path("bids").rglob("*")} == modes
