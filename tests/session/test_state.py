"""Random commands and faults, against the rules of the session's state."""

from pathlib import Path

import numpy as np
import pytest
from support import new_engine, of_kind, record_session, simulate

from bci_online.eeg.inputs import Lost, Marker, Opened, Samples
from bci_online.eeg.markers import CUE_CODES, FEEDBACK
from bci_online.runtime.replay import ReplayPlan
from bci_online.session import commands
from bci_online.session.events import Cued, Feedback, Notice, Selection, StateChanged, Trial
from bci_online.session.state import TRANSITIONS, State

EAGER = {"threshold": 0.51, "smoothing": 0.5, "rate": 8}
MOVES = [kind for kind in TRANSITIONS if kind not in (commands.Finish, commands.NextFile)]


def eventful(seed, built_in):
    """Return a take's inputs in short chunks, with commands and faults strewn among them."""
    random = np.random.default_rng(seed)
    faults = {
        int(n): random.choice(["gap", "nan-burst", "clench"]) for n in random.integers(1, 30, 3)
    }
    take = simulate(30, rate=125, strikes=faults, seed=seed, trial_s=2.5)
    inputs = []
    for item in take.inputs():
        if isinstance(item, Marker) and built_in:
            inputs.append(Marker(item.stamp, str(CUE_CODES[item.text]), cue=item.text))
            inputs.append(Marker(item.stamp, str(FEEDBACK)))
        elif not isinstance(item, Samples):
            inputs.append(item)
            continue
        for start in range(0, len(item.stamps), 60) if isinstance(item, Samples) else ():
            inputs.append(item[start : start + 60])
            stamp = float(item.stamps[start])
            surprises = [[kind(stamp=stamp)] for kind in (*MOVES, *[commands.Start] * 3)]
            surprises += [
                [commands.Resume(stamp=stamp)],
                [commands.Drop(["Cz"] * random.integers(2), stamp=stamp)],
                [commands.Drop(take.header.labels, stamp=stamp)],
                [commands.Relabel(take.header.labels[:: random.choice([1, -1])], stamp=stamp)],
                [Lost(stamp), Opened(take.header)],
            ]
            if random.random() < 0.15 * (stamp > 1015):
                inputs += surprises[random.integers(len(surprises))]
    return inputs


@pytest.mark.parametrize("seed", range(12))
def test_only_a_run_selects_and_a_replay_repeats_every_event(seed, rested):
    live, built_in = [], seed % 2
    kind = ("none", "unlabeled", "labeled")[seed % 3]
    cued = {"self_paced": False, "calibration": kind, "learn": seed > 8, "learn_every": 3}
    settings = (rested if seed % 4 < 2 else cued) | {"feedback": EAGER, "calibration_trials": 2}
    markers = None if built_in else "cues"
    folder = record_session(
        [commands.Start(stamp=1.0)] * built_in + eventful(seed, built_in),
        watch=live.append,
        markers=markers,
        **settings,
    )

    state = State.CAP_CHECK
    for event in live:
        if isinstance(event, StateChanged):
            state = event.state
        elif isinstance(event, Selection) or (isinstance(event, Feedback) and event.selection):
            assert state is State.RUNNING
        elif isinstance(event, Cued):
            assert state in (State.CALIBRATING, State.RUNNING, State.PAUSED)
    assert state is State.OVER
    assert len({event.state for event in of_kind(live, StateChanged)}) >= 4
    assert bool(of_kind(live, Selection)) == settings["self_paced"]
    assert not [notice for notice in of_kind(live, Notice) if "failed" in notice.text]
    assert len(of_kind(live, Cued)) == len(of_kind(live, Trial))

    plan, again = ReplayPlan([Path(folder)], {}), []
    engine = plan.engine()
    engine.outputs.append(again.append)
    for item in plan.inputs():
        engine.feed(item)
    # A decision overtakes the sliding windows of its own chunk, so only those two may swap.
    for told in (Cued | Trial | StateChanged, Feedback | Selection | StateChanged):
        assert of_kind(again, told) == of_kind(live, told)


@pytest.mark.parametrize("seed", range(20))
def test_every_state_can_be_left_for_a_run_and_for_the_end(seed):
    engine, _ = new_engine(calibration="none" if seed % 2 else "unlabeled")
    for kind in np.random.default_rng(seed).choice(MOVES, seed):
        engine.feed(kind())
    engine.feed(commands.Resume() if engine.status().paused else commands.Start())
    assert engine.status().state in (State.CALIBRATING, State.RUNNING)
    assert set(TRANSITIONS[commands.Finish][0]) == set(State) - {State.OVER}
    engine.feed(commands.Finish())
    engine.feed(commands.Start())
    assert engine.status().state is State.OVER
