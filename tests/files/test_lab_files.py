"""What labs' files do to cues, time and channels."""

import struct
import uuid
from dataclasses import replace
from itertools import count
from pathlib import Path

import mne
import mne_bids
import numpy as np
import pylsl
import pytest
from support import predictions, run_engine, simulate, summary, wait_until

from bci_online import api
from bci_online.devices.acquisition import connect
from bci_online.eeg.channels import resolve_labels
from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import Marker, Samples
from bci_online.errors import UserError
from bci_online.files import xdf_format as xdf
from bci_online.files.recorder import Recorder
from bci_online.files.recording import open_recording
from bci_online.files.study import load_settings
from bci_online.runtime.replay import ReplayPlan
from bci_online.session.events import Notice
from bci_online.session.settings import Settings
from bci_online.simulation.player import Player

CAPS = Path(__file__).parents[2] / "configs" / "caps"
CODES = {"left": 1, "right": 2}
BY_CODE = {"events": "left=1,right=2"}
RATE = 125


@pytest.fixture(scope="module")
def take():
    return simulate(12, rate=float(RATE))


def decided(*files, **settings):
    trials = api.replay(*files, calibration_trials=6, **settings)
    return [(trial.label, trial.status) for trial in trials], [t.probabilities for t in trials[6:]]


@pytest.fixture(scope="module")
def assert_as_clean(take, tmp_path_factory):
    clean = decided(take.write_xdf(tmp_path_factory.mktemp("clean") / "a.xdf"))

    def check(path, **settings):
        trials, chances = decided(path, **settings)
        assert trials == clean[0]
        np.testing.assert_allclose(chances, clean[1], rtol=0, atol=5e-3)

    return check


@pytest.fixture
def warned():
    folders = count()

    def replay(*files, **settings):
        plan = ReplayPlan(files, {"calibration": "none", "out": f"out{next(folders)}", **settings})
        return " ".join(summary(plan.run(id, lambda: False).folder)["warnings"])

    return replay


def trigger_line(take):
    line = np.zeros(len(take.samples.stamps), np.float32)
    for marker in take.markers:
        start = np.searchsorted(take.samples.stamps, marker.stamp - 0.5 / RATE)
        line[start : start + 8] = CODES[marker.text]
    return line


def with_trigger(take, labels):
    """Return the take with its cues in a first channel, which rests high as BioSemi's does."""
    info = pylsl.StreamInfo(f"amp-{uuid.uuid4()}", "EEG", len(labels), RATE, "float32", "amp")
    info.set_channel_labels(labels)
    values = np.zeros((len(take.samples.stamps), len(labels)), np.float32)
    values[:, 0], values[:, 1:9] = trigger_line(take) - 8191999, take.samples.values
    header = StreamHeader.from_xml(info.as_xml())
    return replace(take, header=header, samples=Samples(take.samples.stamps, values), markers=[])


def test_a_cue_sent_again_is_one_trial(take, assert_as_clean):
    again = [replace(m, stamp=m.stamp + late) for m in take.markers for late in (0, 0.1, 0.9, 1.7)]
    assert_as_clean(replace(take, markers=again).write_xdf("a.xdf"))


def test_another_cue_between_makes_three_trials(take):
    cues = [Marker(1005 + n / 4, text, "markers") for n, text in enumerate(("769", "770", "769"))]
    status, _ = run_engine(replace(take, markers=cues).inputs())
    assert [trial.label for trial in status.trials] == ["left", "right", "left"]


@pytest.mark.parametrize("markers", [None, "TRG"])
def test_a_trigger_channel_in_xdf_gives_the_cues(take, assert_as_clean, markers):
    path = with_trigger(take, ["TRG", *take.header.labels]).write_xdf("a.xdf")
    assert_as_clean(path, markers=markers, **BY_CODE)


def test_a_trigger_channel_that_edf_calls_eeg_gives_the_cues(take, assert_as_clean):
    line = mne.io.RawArray([trigger_line(take) * 1e-6], mne.create_info(["TRG"], RATE, "eeg"))
    take.raw().set_annotations(None).add_channels([line]).export("a.edf", verbose="error")
    assert_as_clean("a.edf", **BY_CODE)


@pytest.mark.parametrize("by_stream", [False, True])
def test_a_live_trigger_channel_is_recorded_as_markers(take, assert_as_clean, by_stream):
    sent = with_trigger(take, ["Trig1", *take.header.labels])
    name = sent.header.name
    info = pylsl.StreamInfo(name, "EEG", 9, RATE, "float32", name)
    info.set_channel_labels(sent.header.labels)
    outlet = pylsl.StreamOutlet(info)
    settings, heard = Settings(markers=name if by_stream else "trig1", **BY_CODE), []
    receiver, others = connect(name, settings.markers, lambda: False)
    assert others is None
    recorder = Recorder(Path("eeg.xdf"), settings, list(CODES), None, heard.append, 0.0)
    receiver.start(recorder, id)
    assert outlet.wait_for_consumers(30)
    stamps = sent.samples.stamps - 1000 + pylsl.local_clock() - 20
    outlet.push_chunk(sent.samples.values, stamps.tolist())
    wait_until(lambda: sum(len(x.stamps) for x in heard if isinstance(x, Samples)) == len(stamps))
    receiver.stop()
    recorder.close()
    live = [item for item in heard if isinstance(item, Marker)]
    assert [int(marker.text) for marker in live] == [CODES[one.text] for one in take.markers]
    assert [x for x in open_recording("eeg.xdf").inputs(settings) if isinstance(x, Marker)] == live
    status, _ = run_engine(open_recording("eeg.xdf").inputs(settings), **BY_CODE)
    assert [trial.status for trial in status.trials] == ["ok"] * 12
    np.testing.assert_allclose(
        [trial.onset_s for trial in status.trials],
        [marker.stamp - take.samples.stamps[0] for marker in take.markers],
        atol=0.01,
    )


def two_channels(take, second):
    """Return the take with markers of the code and ``second(number)``, and a rest after each."""
    markers = []
    for number, cue in enumerate(take.markers):
        markers.append(replace(cue, text=f"{CODES[cue.text]}\t{second(number)}"))
        markers.append(replace(cue, stamp=cue.stamp + 3, text=f"9\t{second(number)}"))
    return replace(take, markers=markers)


def test_a_block_number_makes_no_cues(take, assert_as_clean):
    assert_as_clean(two_channels(take, lambda n: 1 + n // 4).write_xdf("a.xdf"), **BY_CODE)


def test_two_channels_that_could_hold_the_cues_are_asked_about(take, assert_as_clean):
    path = two_channels(take, lambda n: 1 + n % 3).write_xdf("a.xdf")
    with pytest.raises(UserError, match="--markers 'cues:1' or --markers 'cues:2'"):
        decided(path, **BY_CODE)
    assert_as_clean(path, markers="cues:1", **BY_CODE)


def test_live_markers_of_two_channels_need_the_channel(take):
    inputs = two_channels(take, lambda n: 1 + n // 4).inputs()
    status, events = run_engine(inputs, markers="cues", **BY_CODE)
    assert len(status.trials) <= 1
    assert sum(isinstance(one, Notice) and "cues:1" in one.text for one in events) == 1
    status, _ = run_engine(inputs, markers="cues:1", **BY_CODE)
    assert [trial.label for trial in status.trials] == [cue.text for cue in take.markers]


def test_a_class_that_no_marker_matches_is_named():
    take = simulate(24, rate=float(RATE), trial_s=2.5)
    take.markers = [replace(m, text=m.text.replace("right", "right arm")) for m in take.markers]
    with pytest.raises(UserError, match=r"No marker matches right\..*'right arm' \(12\)"):
        decided(take.write_xdf("a.xdf"))
    said = [one.text for one in run_engine(take.inputs())[1] if isinstance(one, Notice)]
    (warning,) = (text for text in said if "No marker matches right." in text)
    assert "'right arm'" in warning


def write_edf_with_pause(take, at, pause):
    values, labels = take.samples.values, take.header.labels
    n_records = len(values) // RATE

    def cells(width, *texts):
        return "".join(str(text).ljust(width) for text in texts)

    head = cells(8, 0) + cells(80, "X X X X", "Startdate X X X X") + "01.01.2010.00.00"
    head += cells(8, 2560) + cells(44, "EDF+D") + cells(8, n_records, 1) + cells(4, 9)
    head += cells(16, *labels, "EDF Annotations") + cells(80, *[""] * 9)
    for text in ("uV", -327.68, 327.67, -32768, 32767):
        head += cells(8, *[text] * 9)
    head += cells(80, *[""] * 9) + cells(8, *[RATE] * 8, 30) + cells(32, *[""] * 9)
    content = head.encode()
    for second in range(n_records):
        late = pause * (second >= at)
        notes = f"+{second + late}\x14\x14\0"
        for cue in take.markers:
            if second <= (onset := cue.stamp - take.samples.stamps[0]) < second + 1:
                notes += f"+{onset + late:.4f}\x14{cue.text}\x14\0"
        block = values[second * RATE : (second + 1) * RATE].T * 100
        content += block.round().astype("<i2").tobytes() + notes.encode().ljust(60, b"\0")
    Path("a.edf").write_bytes(content)
    return "a.edf"


def test_cues_stay_on_their_samples_across_a_pause(warned):
    take = simulate(12, rate=float(RATE), trial_s=5)  # which leaves a whole second between epochs
    clean, paused = decided(take.write_xdf("a.xdf")), decided(write_edf_with_pause(take, 33, 70.5))
    assert paused[0] == clean[0]
    np.testing.assert_allclose(paused[1], clean[1], rtol=0, atol=5e-3)
    assert "damaged" not in warned("a.edf")
    trials, _ = decided(write_edf_with_pause(take, 40, 7))
    assert [number for number, (_, status) in enumerate(trials, 1) if status != "ok"] == [8]


def test_an_edf_file_that_lost_bytes_is_named(take, warned):
    content = Path(write_edf_with_pause(take, 31, 7)).read_bytes()
    Path("a.edf").write_bytes(content[:30_000] + content[30_100:])
    with pytest.raises(UserError, match="damaged"):
        decided("a.edf")
    take.raw().export("b.edf", verbose="error")
    Path("b.edf").write_bytes(Path("b.edf").read_bytes()[:-9000])
    assert "cut short or damaged" in warned("b.edf")


@pytest.mark.parametrize("step", [0.3, 2.0])
def test_stamps_that_step_back_are_named(take, warned, step):
    stamps = take.samples.stamps - step * (take.samples.stamps > 1031)
    path = replace(take, samples=Samples(stamps, take.samples.values)).write_xdf("a.xdf")
    assert f"step back by {step} s, 31 s into" in warned(path)


@pytest.mark.parametrize("same_host", [True, False])
def test_a_stream_without_offsets_takes_its_hosts_or_is_named(
    take, assert_as_clean, warned, same_host
):
    def on(host, xml):
        return xml.replace("<name>", f"<hostname>{host}</hostname><name>", 1)

    chunks = [
        xdf.file_header(),
        xdf.stream_header(1, on("lab", take.header.xml)),
        xdf.stream_header(2, on("lab" if same_host else "pc", xdf.text_stream_xml("cues", "x"))),
        xdf.clock_offset(1, 1000, 1.5),
        xdf.numeric_samples(1, "float32", take.samples.stamps, take.samples.values),
        *(xdf.text_sample(2, marker.stamp, marker.text) for marker in take.markers),
    ]
    Path("a.xdf").write_bytes(b"".join(chunks))
    assert ("no clock offsets for 'cues'" in warned("a.xdf")) != same_host
    if same_host:
        assert_as_clean("a.xdf")


@pytest.mark.parametrize("damage", [b"\x07", struct.pack("<BI", 4, 1 << 20)])
def test_damage_after_the_last_boundary_is_not_taken_for_the_end(take, damage):
    content = take.write_xdf("a.xdf").read_bytes() + xdf.stream_footer(1, 0, 0, 0)
    cue = take.markers[8]
    at = content.index(xdf.text_sample(2, cue.stamp, cue.text))
    Path("a.xdf").write_bytes(content[:at] + damage + content[at + len(damage) :])
    with pytest.raises(UserError, match=f"damaged at byte {at}"):
        decided("a.xdf")


def test_bad_channels_of_any_run_are_left_out_and_bad_spans_flagged(take, warned, cli):
    first, second = take.raw(), simulate(4, rate=float(RATE), seed=1).raw()
    first.annotations.append(first.annotations.onset[3] + 1, 0.5, "BAD_cough")
    second.info["bads"] = ["Cz"]
    first.save("a_raw.fif", verbose="error")
    second.save("b_raw.fif", verbose="error")
    assert warned("a_raw.fif", "b_raw.fif").count("left out: Cz.") == 1
    assert "Cz" not in summary("out0")["channels"]
    assert [row["trial"] for row in predictions("out0") if row["status"] != "ok"] == ["4"]

    assert cli("export", "out0", "--bids", "bids").exit_code == 0
    warned(*sorted(Path("bids").rglob("*.vhdr")))
    assert summary("out1")["channels"] == summary("out0")["channels"]
    assert [row["status"] for row in predictions("out1")] == [
        row["status"] for row in predictions("out0")
    ]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n",
        lambda text: text.replace(".", ","),
        lambda text: text.replace("left", '"left"') + "\t\t\t\t\n",
        lambda text: text.replace("\t", ";").replace(".", ",").replace("trial_type", "Trial Type"),
    ],
    ids=["clean", "windows", "decimal commas", "spreadsheet", "semicolons"],
)
def test_bids_events_are_named_by_their_table(take, assert_as_clean, saved):
    run = mne_bids.BIDSPath("1", task="mi", root="bids", datatype="eeg")
    how = {"format": "BrainVision", "allow_preload": True, "verbose": "error"}
    path = mne_bids.write_raw_bids(take.raw(), run, **how).fpath
    (table,) = path.parent.glob("*events.tsv")
    table.write_bytes(saved(table.read_text(encoding="utf-8-sig")).encode())
    assert_as_clean(path)


@pytest.mark.parametrize("size", [32, 64])
@pytest.mark.parametrize("before", [[], ["Trig1"]])
def test_biosemi_caps_find_their_sockets_by_name(size, before):
    sockets = [f"{bank}{number}" for bank in "AB" for number in range(1, 33)][:size]
    cap = load_settings(CAPS / f"biosemi-{size}.toml", {}).labels
    sites = mne.channels.make_standard_montage(f"biosemi{size}").ch_names
    assert resolve_labels([*before, *sockets, "EX1"], cap) == (*before, *sites, "EX1")
    assert resolve_labels([*before, *sites], cap) == (*before, *sites)
    assert resolve_labels([""] * size, cap) == tuple(sites)
    with pytest.raises(UserError, match="name the sockets A1"):
        resolve_labels([""] * (size + 1), cap)
    with pytest.raises(UserError, match="trigger channel Trig1"):
        resolve_labels(["Trig1", *sockets], sites)


def test_a_played_file_is_a_rehearsal_and_keeps_its_bad_channels(take):
    raw, name = take.raw(), f"play-{uuid.uuid4()}"
    raw.info["bads"] = ["Cz"]
    raw.save("a_raw.fif", verbose="error")
    player = Player(open_recording("a_raw.fif"), name, f"{name}-markers")
    header = connect(name, None, lambda: False)[0].header
    assert header.simulated
    assert header.marked_bad(header.labels) == ("Cz",)
    del player
