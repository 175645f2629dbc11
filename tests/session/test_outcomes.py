from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import conduct, of_kind, predictions, record_session, run_engine, summary

from bci_online.errors import UserError
from bci_online.files.allocation import allocated
from bci_online.files.study import load_settings
from bci_online.session.blinding import blinded
from bci_online.session.events import Feedback, Outcome
from bci_online.session.settings import Settings

TIMING = {"timing": {"seed": 0, "trials_per_class": 5}}
FOUR = {"model": "none", "calibration": "labeled", "classes": "left,right,feet,tongue"}


def scored(status):
    return [trial for trial in status.trials if trial.phase == "test"]


@pytest.mark.parametrize(
    "settings", [{}, {"classes": "left,rest"}, FOUR | {"calibration_trials": 24, "n_channels": 21}]
)
def test_most_targets_are_hit_and_never_before_the_epoch_has_ended(settings):
    run = conduct(task="targets", **TIMING, **settings)
    trials = scored(run.status)
    assert np.mean([trial.outcome == "hit" for trial in trials]) >= 0.7
    assert all(one.cue_time + one.time_to_outcome_s > one.end_time - 0.01 for one in trials)
    assert run.status.points == 20 * sum(trial.outcome == "hit" for trial in trials)
    shown = [step.outcome for _, step in run.steps if step.kind == "outcome"]
    assert shown == [trial.outcome for trial in trials]


def test_outcomes_replay_exactly_and_leave_the_predictions_as_they_were(cli):
    settings = {"task": "targets", "calibration_trials": 12, **TIMING}
    run = conduct(**settings)
    live = record_session(run.inputs, markers=None, **settings)
    cli("replay", live, "--headless")
    assert predictions(live.with_name("replay-001")) == predictions(live)
    assert [row["outcome"] for row in predictions(live)[-10:]] == [
        trial.outcome for trial in scored(run.status)
    ]
    assert sum(summary(live)["outcomes"].values()) == 10
    plain, _ = run_engine(run.inputs, calibration_trials=12)
    assert [one.probabilities for one in plain.trials] == [
        one.probabilities for one in run.status.trials
    ]


def test_difficulty_rises_with_hits_and_falls_when_the_participant_gives_up():
    def give_up(step, status, amplifier):
        if not status.calibration_due:
            amplifier.participant.imagine("")

    settings = {"task": "targets", "targets": {"follow_performance": True}, **TIMING}
    idle = conduct(give_up, **settings).status
    assert idle.difficulty < 2 < conduct(**settings).status.difficulty
    assert {trial.outcome for trial in scored(idle)} > {"hit"} or not idle.points


@pytest.mark.parametrize("task", ["cues", "targets"])
def test_sham_feedback_is_seeded_succeeds_at_its_rate_and_keeps_the_true_decisions(task):
    settings = {"task": task, "sham": True, "sham_success": 0.6}
    timing = {"seed": 3, "trials_per_class": 10}
    first, other = (conduct(**settings, timing=timing, seed=seed) for seed in (0, 1))
    trials = scored(first.status)
    assert np.mean([trial.outcome == "hit" for trial in trials]) == pytest.approx(0.6, abs=0.051)
    assert np.mean([trial.prediction == trial.label for trial in trials]) >= 0.85
    assert [one.outcome for one in trials] == [one.outcome for one in scored(other.status)]
    assert len(of_kind(first.events, Outcome)) == 20
    assert len({one.levels for one in of_kind(first.events, Feedback)}) > 500


def test_a_blinded_status_shows_only_what_the_participant_saw():
    status = conduct(sham=True, sham_success=0, group="B", allocation="arms.csv", **TIMING).status
    shown = blinded(status)
    assert (shown.settings.sham, shown.settings.group) == (False, None)
    assert not any(one.prediction == one.label or one.probabilities for one in scored(shown))
    assert blinded(plain := replace(status, settings=Settings())) is plain


@pytest.mark.parametrize(
    "text",
    [
        "participant,group,sham\nP1,real,no\nP2,control,yes\n",
        "\ufeffsep=;\r\nSham; Group;Participant\r\nFALSE;real;P1\r\n;;\r\nTRUE;control ;sub-p2",
    ],
)
def test_an_allocation_file_gives_the_arm_and_no_message_does(text):
    Path("arms.csv").write_bytes(text.encode())
    settings = allocated(Settings(participant="P2", allocation="arms.csv"))
    assert (settings.group, settings.sham) == ("control", True)
    with pytest.raises(UserError, match="0 rows for P3") as error:
        allocated(Settings(participant="P3", allocation="arms.csv"))
    assert "control" not in str(error.value)


@pytest.mark.parametrize("arm", [{"sham": True}, {"allocation": "arms.csv"}])
def test_sham_feedback_moves_no_device(arm):
    with pytest.raises(UserError, match="can't go with --send"):
        load_settings((), arm | {"send": "udp://127.0.0.1:9"})
