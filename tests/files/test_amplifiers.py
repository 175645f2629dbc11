"""What real amplifiers send gives the decisions of a clean stream, or a message."""

from dataclasses import replace
from pathlib import Path

import mne
import numpy as np
import pytest
from support import assert_same_predictions, predictions, simulate, summary

from bci_online.eeg.inputs import Samples
from bci_online.files import xdf_format as xdf

LABELS = "C3,C4,Cz,FC3,FC4,CP3,CP4,CPz"


@pytest.fixture
def replay(cli):
    """Replay a take or a file, and return the command's result and its folder."""
    folders = (Path(f"out-{number}") for number in range(100))

    def run(source, *flags):
        folder = next(folders)
        path = source if isinstance(source, Path) else source.write_xdf(f"{folder}.xdf")
        flags = ("--calibration-trials", 6, "--headless", "--out", folder, *flags)
        return cli("replay", path, *flags), folder

    return run


@pytest.fixture
def rows(replay):
    def run(source, *flags):
        result, folder = replay(source, *flags)
        assert result.exit_code == 0, result.output
        return predictions(folder)

    return run


@pytest.mark.parametrize("calibration", ["unlabeled", "none"])
@pytest.mark.parametrize(
    "fault",
    [
        *("odd-labels", "name-tag", "extra-channels", "odd-markers", "dc-offset"),
        *("volts", "millivolts", "no-unit", "wrong-unit", "int16", "int32"),
    ],
)
def test_harmless_faults_change_nothing(rows, fault, calibration):
    faulty, clean = (
        rows(simulate(10, faults=faults), "--calibration", calibration) for faults in ([fault], [])
    )
    assert_same_predictions(faulty, clean, tolerance=5e-3)


@pytest.mark.parametrize(("fault", "said"), [("wrong-unit", True), ("volts", False)])
def test_an_amplitude_that_contradicts_the_unit_is_reported(replay, fault, said):
    assert ("contradicts" in replay(simulate(8, faults=[fault]))[0].output) == said


@pytest.mark.parametrize("fault", ["no-labels", "few-labels", "repeated-labels", "aux-labels"])
def test_missing_labels_are_asked_for_and_never_guessed(replay, rows, fault):
    take = simulate(10, faults=[fault])
    result, folder = replay(take)
    assert result.exit_code == 1
    assert "--labels" in result.output
    assert not folder.exists()
    assert_same_predictions(rows(take, "--labels", LABELS), rows(simulate(10)))


@pytest.mark.parametrize(("fault", "site"), [("flat", "FC3"), ("railed", "FC4"), ("nan", "CP3")])
def test_a_dead_electrode_is_named_and_left_out(cli, replay, rows, fault, site):
    result, folder = replay(simulate(10, faults=[fault]))
    assert f"left out: {site} ({fault})" in result.output
    assert summary(folder)["dropped"] == [site]
    assert_same_predictions(predictions(folder), rows(simulate(10), "--drop", site))
    assert f"{fault}: {site}" in cli("inspect", f"{folder}.xdf").output


def test_an_electrode_that_dies_later_stops_the_decisions_while_it_is_dead(replay):
    take = simulate(10)
    take.samples.values[(take.samples.stamps > 1031) & (take.samples.stamps < 1035), 0] = 0
    result, folder = replay(take)
    assert [bool(row["prediction"]) for row in predictions(folder)[6:]] == [True, False, True, True]
    assert "In trial 8, C3 is flat" in result.output


@pytest.mark.parametrize("fault", ["average-reference", "bursty", "fast-clock"])
def test_odd_but_sound_streams_decode(replay, fault):
    tally = summary(replay(simulate(22, n_channels=21, faults=[fault]))[1])
    assert tally["n_test"] == 16
    assert tally["n_correct"] >= 14
    assert tally["gaps"] == tally["lost_samples"] == 0


@pytest.mark.parametrize(("fault", "status"), [("gap", "gap"), ("nan-burst", "nan")])
def test_a_spoiled_epoch_keeps_its_row_and_counts_as_wrong(replay, rows, fault, status):
    _, folder = replay(simulate(10, strikes={8: fault}))
    spoiled, clean = predictions(folder), rows(simulate(10))
    assert (spoiled[7]["status"], spoiled[7]["prediction"]) == (status, "")
    assert_same_predictions(spoiled[:7] + spoiled[8:], clean[:7] + clean[8:], tolerance=1e-3)
    assert summary(folder)["n_test"] == 4


def test_a_clench_is_flagged_and_kept_out_of_the_calibration(rows):
    table = rows(simulate(10, strikes={2: "clench", 8: "clench"}))
    assert (table[1]["status"], table[7]["status"]) == ("artifact", "artifact")
    assert table[7]["prediction"]


def test_a_wrong_rate_gives_no_decision_and_names_both_rates(replay):
    result, folder = replay(simulate(10, rate=200, faults=["wrong-rate"]))
    assert result.exit_code == 1
    assert "declares 200 Hz but delivers 110 Hz" in result.output
    assert not any(row["prediction"] for row in predictions(folder))


def test_a_file_in_unix_time_is_refused_with_the_cause(replay):
    result, _ = replay(simulate(8, faults=["unix-time"]))
    assert result.exit_code == 1
    assert "Unix time" in result.output


def test_unmatched_markers_are_listed(replay):
    for events in ("left=T1,right=T2", "left=left,right=rihgt"):
        result, _ = replay(simulate(8), "--events", events)
        assert result.exit_code == 1
        assert "'right' (4)" in result.output
        assert "--events" in result.output


def with_stream(take, path, xml, *chunks):
    with take.write_xdf(path).open("ab") as file:
        file.write(b"".join((xdf.stream_header(9, xml), *chunks)))
    return Path(path)


def test_of_several_streams_the_one_that_fits_is_taken(rows):
    take = simulate(8)
    noise = xdf.numeric_samples(9, "float32", take.samples.stamps, take.samples.values[::-1])
    gyroscope = take.header.xml.replace("<type>EEG</type>", "<type>GYRO</type>", 1)
    for path in (
        with_stream(take, "twin.xdf", gyroscope, noise),
        with_stream(take, "empty.xdf", take.header.xml),
        with_stream(take, "pings.xdf", xdf.text_stream_xml("cues", ""), xdf.text_sample(9, 1, "?")),
    ):
        assert_same_predictions(rows(path), rows(take))


def test_two_streams_that_fit_are_listed(replay, rows):
    take = simulate(8)
    noise = xdf.numeric_samples(9, "float32", take.samples.stamps, take.samples.values[::-1])
    path = with_stream(take, "two.xdf", take.header.xml.replace("amplifier", "other"), noise)
    result, _ = replay(path)
    assert result.exit_code == 1
    assert all(word in result.output for word in ("'amplifier'", "'other'", "--stream"))
    assert_same_predictions(rows(path, "--stream", "amplifier"), rows(take))


def test_clock_offsets_are_applied_across_a_reset(rows):
    take = simulate(10)
    stamps, chunks = take.samples.stamps, []
    for start in range(0, len(stamps), 250):
        part = take.samples[start : start + 250]
        offset = -5e5 if part.stamps[0] < 1031 else 1030.0
        chunks.append(xdf.numeric_samples(9, "float32", part.stamps - offset, part.values))
        if start % 1250 == 1000:
            chunks.append(xdf.clock_offset(9, part.stamps[-1] - offset, offset))
    only_markers = replace(take, samples=take.samples[:0])
    path = with_stream(only_markers, "reset.xdf", take.header.xml, *chunks)
    assert_same_predictions(rows(path), rows(take))


@pytest.mark.parametrize("name", ["eeg.edf", "eeg.bdf", "eeg.vhdr", "eeg_raw.fif"])
def test_every_format_gives_the_same_decisions(rows, name):
    take = simulate(10)
    raw = take.raw()
    raw.reorder_channels(list(np.random.default_rng(0).permutation(raw.ch_names)))
    raw.rename_channels(lambda label: f"EEG {label.upper()}-Ref")
    if name.endswith(".fif"):
        raw.crop(tmin=1).save(name, verbose="error")
    else:
        mne.export.export_raw(name, raw, verbose="error")
    assert_same_predictions(rows(Path(name)), rows(take), tolerance=5e-3)


def test_a_trigger_channel_gives_the_markers(rows):
    take = simulate(10)
    raw = take.raw().set_annotations(None)
    levels = np.zeros((1, raw.n_times))
    for marker in take.markers:
        start = round((marker.stamp - 1000) * 250)
        levels[0, start : start + 20] = 769 + (marker.text == "right")
    trigger = mne.io.RawArray(levels, mne.create_info(["STI"], 250, "stim"), verbose="error")
    raw.add_channels([trigger]).save("eeg_raw.fif", verbose="error")
    assert_same_predictions(rows(Path("eeg_raw.fif")), rows(take), tolerance=1e-4)


def test_a_splice_in_a_file_is_a_gap(rows):
    raw = simulate(10).raw()
    raw.annotations.append(33.0, 0, "BAD boundary")
    raw.save("eeg_raw.fif", verbose="error")
    assert [row["trial"] for row in rows(Path("eeg_raw.fif")) if row["status"] == "gap"] == ["8"]


def test_several_files_are_consecutive_runs(cli):
    files = [simulate(5, seed=seed).write_xdf(f"{seed}.xdf") for seed in (0, 1)]
    cli("replay", *files, "--calibration-trials", 6, "--headless", "--out", "out")
    table = predictions("out")
    assert [(row["run"], row["onset_s"]) for row in table[4:6]] == [("1", "20.0"), ("2", "4.0")]
    assert [row["phase"] for row in table].count("test") == 4
    other = simulate(5, rate=500).write_xdf("other.xdf")
    assert "differ in rate" in cli("replay", files[0], other, "--headless").output


def test_a_trial_that_a_file_cuts_short_stays_in_its_run(cli):
    take = simulate(2)
    short = replace(take, samples=take.samples[:-600]).write_xdf("short.xdf")
    cli("replay", short, simulate(2, seed=1).write_xdf("whole.xdf"), "--headless", "--out", "out")
    assert [(row["run"], row["status"]) for row in predictions("out")] == [
        *[("1", "ok"), ("1", "incomplete")],
        *[("2", "ok")] * 2,
    ]


def test_absurd_stamps_and_values_give_rows_and_no_crash(replay):
    take = simulate(10)
    stamps, values = take.samples.stamps.copy(), take.samples.values.copy()
    stamps[8300], stamps[8400], values[8350] = 1e300, -np.inf, 3e38
    result, folder = replay(replace(take, samples=Samples(stamps, values)))
    assert result.exit_code == 0
    assert [bool(row["prediction"]) for row in predictions(folder)[6:]] == [True, False, True, True]
