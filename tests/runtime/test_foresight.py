import math

import pytest
from support import new_engine, simulate

from bci_online.eeg.inputs import Samples
from bci_online.runtime.foresight import Foresight
from bci_online.session.commands import Start


@pytest.mark.parametrize("chunk", [3, 10, 50])
def test_it_works_ahead_once_and_shortly_before_each_decision(chunk, monkeypatch):
    engine, _ = new_engine()
    missing = []
    monkeypatch.setattr(engine, "foresee", lambda: missing.append(engine.samples_missing()))
    monkeypatch.setattr("time.perf_counter", lambda: 0.0)
    foresight, (opened, *inputs) = Foresight(engine), simulate(10).inputs()
    for item in (Start(), opened, *inputs):
        if not isinstance(item, Samples):
            engine.feed(item)
            continue
        for first in range(0, len(item.stamps), chunk):
            part = item[first : first + chunk]
            foresight.tick(part.stamps[-1])
            engine.feed(part)
            foresight.take(len(part.stamps), 250, part.stamps[-1])
    assert len(missing) == sum(bool(trial.prediction) for trial in engine.status().trials) == 4
    assert all(0 < n_samples <= chunk for n_samples in missing[1:])
    assert 0 < missing[0] <= 100 + chunk
    assert foresight.due == math.inf
