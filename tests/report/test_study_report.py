import csv
import shutil
from pathlib import Path

import numpy as np
from scipy import stats
from support import simulate, summary

from bci_online.report.sessions import read_session


def table(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_each_recording_counts_once_within_its_protocol(small_take, record, report, cli):
    gappy = simulate(12, rate=125.0, strikes={8: "gap", 9: "gap"})
    first = record(small_take, participant="P1")
    second = record(gappy, participant="P1")
    others = [record(small_take, participant="P2"), record(gappy, participant="P10")]
    record(small_take, participant="P2", adaptive=True)
    record(small_take, participant="P2", simulated=True)
    record(small_take, participant="P2", model="none")
    shutil.copytree(first, first.with_name("ses-001 copy"))
    for flags in ((), ("--calibration-trials", 4), ("--calibration-trials", 4)):
        assert cli("replay", second, "--headless", *flags).exit_code == 0
    assert cli("replay", others[1], "--headless").exit_code == 0
    (others[1] / "eeg.xdf").unlink()
    (others[0] / "summary.json").unlink()
    Path("recordings/sub-P3/ses-001").mkdir(parents=True)
    Path("recordings/sub-P3/ses-001/eeg.xdf").write_bytes(b"junk")
    Path("recordings").rename("moved")

    text = report("moved")
    rows = {row["session"].removeprefix("sub-"): row for row in table("moved/report-sessions.csv")}
    pooled = [
        name for name, row in rows.items() if (row["protocol"], row["counted"]) == ("1", "True")
    ]
    assert pooled == ["P1/ses-001", "P1/ses-002", "P2/ses-001", "P10/ses-001"]
    assert rows["P1/replay-001"]["same_recording_as"] == "sub-P1/ses-002"
    assert {rows[f"P1/replay-00{n}"]["counted"] for n in (2, 3)} == {"True", "False"}
    separate = ("P1/ses-001", "P1/replay-002", "P2/ses-002", "P2/ses-003", "P2/ses-004")
    assert len({rows[name]["protocol"] for name in separate}) == 5
    assert rows["P2/ses-003"]["simulated"] == "True"
    assert rows["P2/ses-001"]["complete"] == "False"
    assert "sub-P3/ses-001 is left out" in text
    assert "not measured Its eeg.xdf is no longer" in text

    whole, gaps = (float(rows[f"P1/ses-00{n}"]["accuracy"]) for n in (1, 2))
    people = [(whole + gaps) / 2, whole, gaps]
    test = stats.ttest_1samp(people, 0.5, alternative="greater")
    assert f"Mean accuracy {np.mean(people):.1%}" in text
    assert f"p = {test.pvalue:#.2g} t(2) = {test.statistic:.2f}" in text
    assert "Learning curves" in text
    trials = table("moved/report-trials.csv")
    right = [t for t in trials if t["session"] == "sub-P10/ses-001" and t["correct"] == "True"]
    assert len(right) == summary("moved/sub-P10/ses-001")["n_correct"]


def test_one_person_and_tables_beside_another_page(small_take, record, cli):
    record(small_take, out="study/sub-Zoë/day 1")
    assert cli("report", "study", "--out", "paper/all.html").exit_code == 0
    assert "needs two or more people" in Path("paper/all.html").read_text(encoding="utf-8")
    assert [row["participant"] for row in table("paper/all-sessions.csv")] == ["Zoë"]
    assert [row["n_sessions"] for row in table("paper/all-people.csv")] == ["1"]


def test_saved_calibrations_of_one_model_and_kind_share_a_protocol(take, small_take, record):
    def reusing(earlier, **settings):
        saved = record(earlier, **settings) / "calibrated.bcimodel"
        return read_session(record(small_take, model=str(saved), calibration="none")).protocol

    other_day = simulate(12, rate=125.0, seed=2)
    one = reusing(other_day)
    assert str(one) == "an earlier unlabeled calibration"
    assert one == reusing(take)
    assert one != reusing(other_day, calibration="labeled")
    assert reusing(small_take).trained_on
    assert one != read_session(record(small_take, calibration="none")).protocol
