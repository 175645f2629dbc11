import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from world import calibrate, epoch_of

import bci_online
from bci_online.calibration.drift import DriftWatch
from bci_online.decoders.model import Model
from bci_online.errors import UserError


def probabilities(model, epochs):
    return np.array([model.predict(epoch).probabilities for epoch in epochs])


def accuracy(model, epochs, labels):
    return np.mean(np.array(model.classes)[probabilities(model, epochs).argmax(1)] == labels)


def drift_of(model, epochs):
    watch = DriftWatch(model.target, model.channels)
    for epoch in epochs:
        watch.take(model.matrices(epoch)[0], model.target.recentering[0])
    return watch.drift


def changed(epochs, mixing):
    return [epoch_of(mixing @ epoch.data, epoch.channels) for epoch in epochs]


def spoiled(epoch, band, seed=0):
    """Add a burst: a blink that all electrodes share, or muscle noise at one."""
    data = epoch.data.copy()
    burst = 10 * data.std() * np.random.default_rng(seed).normal(size=40)
    data[band, slice(None) if band else 4, 50:90] += burst
    return epoch_of(data, epoch.channels)


def test_a_model_predicts_as_its_estimator_does(world, models, name):
    epochs, _ = world.epochs(9)
    model, (X, _) = models[name], world.matrices(9)
    decoder = world.decoder(name, mirror=model.source.mirror, components=6)
    for target, live in (
        (X[:12], calibrate(model, model.channels[::-1], epochs[:12]).model),
        (None, model.for_cap(model.channels)),
    ):
        offline = decoder.fit(*world.sources(), target).predict_proba(X)
        assert_allclose(probabilities(live, epochs), offline, atol=1e-9)


def test_calibration_always_starts_from_the_source(world, models):
    source, (epochs, _) = models["sp-mdm"], world.epochs(9)
    earlier = calibrate(source, source.channels[:3], world.epochs(8)[0]).model
    fresh, again = (calibrate(m, source.channels, epochs[:12]).model for m in (source, earlier))
    assert_array_equal(probabilities(again, epochs), probabilities(fresh, epochs))
    assert earlier.target
    assert not source.target


@pytest.mark.parametrize("cap", [("C3", "C4"), ("FC3", "C3", "Cz", "C4")])
def test_sp_mdm_and_its_calibrations_are_cut_down_to_any_cap(world, models, cap):
    source, (epochs, labels) = models["sp-mdm"], world.epochs(9, n=80)
    direct = calibrate(source, cap, epochs[:12]).model
    later = calibrate(source, source.channels, epochs[:12]).model.for_cap(cap)
    assert accuracy(direct, [epoch.pick(cap) for epoch in epochs], labels) > 0.85
    assert_allclose(probabilities(later, epochs), probabilities(direct, epochs), atol=0.01)
    with pytest.raises(UserError, match="calibrate again"):
        direct.for_cap(source.channels)


def test_a_model_that_cannot_serve_a_cap_says_how_to_train_one(models):
    with pytest.raises(UserError, match="train DATA --decoder spd-mani-net --channels C3,C4 "):
        models["spd-mani-net"].check_channels(["C3", "C4"])
    with pytest.raises(UserError, match="trained without Oz"):
        models["sp-mdm"].check_channels(["C3", "Oz"])


def test_average_referenced_data_decodes_normally(world, models, name):
    epochs, labels = world.epochs(9, n=92)
    epochs, source = changed(epochs, np.eye(6) - 1 / 6), models[name]
    calibration = calibrate(source, source.channels, epochs[:12])
    assert calibration.good
    assert accuracy(calibration.model, epochs[12:], labels[12:]) > (0.5 if "reg" in name else 0.8)
    assert not any(calibration.model.predict(epoch).artifact for epoch in epochs)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_blank_model_learns_from_labels_alone(world, n_classes):
    epochs, labels = world.epochs(9, n=120, n_classes=n_classes)
    blank = Model("none", world.names[:n_classes], world.channels)
    model = calibrate(blank, world.channels, epochs[:40], labels[:40]).model
    assert accuracy(model, epochs[40:], labels[40:]) > 0.75
    with pytest.raises(UserError, match="no usable trial of right"):
        calibrate(blank, world.channels, epochs[:4], ["left"] * 4)


def test_the_smallest_and_the_most_lopsided_slices_still_decide(world, models):
    source, (epochs, labels) = models["sp-mdm"], world.epochs(9)
    lefts = [epoch for epoch, label in zip(epochs, labels, strict=True) if label == "left"]
    for given in ((epochs[:2], labels[:2]), (epochs[:1] * 2,), (lefts[:8], ["left"] * 8)):
        calibration = calibrate(source, source.channels, *given)
        assert not calibration.good
        assert "ecalibrate" in calibration.verdict
        assert np.ptp(probabilities(calibration.model, epochs)[:, 0]) > 0.1


def test_artifacts_stay_out_of_the_calibration_and_are_flagged_later(world, models):
    source, (epochs, _) = models["sp-mdm"], world.epochs(9)
    dirty = [spoiled(epochs[12], 1), *epochs[:10], spoiled(epochs[13], 0)]
    calibration, clean = (calibrate(source, source.channels, one) for one in (dirty, epochs[:10]))
    assert calibration.verdict == "Good calibration: 10 clean trials, 2 left out as artifacts."
    assert_array_equal(probabilities(calibration.model, epochs), probabilities(clean.model, epochs))

    plain, blink, clench = map(
        clean.model.predict, (epochs[20], spoiled(epochs[20], 1), spoiled(epochs[20], 0))
    )
    assert (plain.artifact, blink.artifact, clench.artifact) == (False, True, True)
    assert_array_equal(blink.probabilities, plain.probabilities)  # the decoder never sees that band

    many = [spoiled(epoch, k % 2, k) for k, epoch in enumerate(epochs[:4])] + epochs[4:12]
    assert "relax the jaw" in calibrate(source, source.channels, many).verdict


def test_drift_is_measured_and_adaptation_follows_it(world, models):
    source, (epochs, labels) = models["sp-mdm"], world.epochs(9, n=132)
    frozen = model = calibrate(source, source.channels, epochs[:12]).model
    moved = changed(epochs, np.diag([0.5, 1.5, 1, 1, 1, 1]))
    assert drift_of(model, epochs[12:14]) is None
    assert drift_of(model, [spoiled(epochs[20], 0), *epochs[12:19]]) < 0.5
    assert drift_of(model, moved[12:20]) > 1
    for epoch in moved[12:72]:
        model = model.update(model.matrices(epoch)[None])
    assert drift_of(model, moved[72:80]) < 0.5
    assert accuracy(frozen, moved[72:], labels[72:]) < 0.6
    assert accuracy(model, moved[72:], labels[72:]) > 0.85


def test_the_starters_run_with_no_heavy_library():
    script = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["torch", "moabb", "sklearn", "pyriemann"]))
        import numpy as np
        from bci_online.decoders.model_file import STARTERS, load_model
        from bci_online.eeg.channels import DEFAULT_CHANNELS as cap
        signals = np.random.default_rng(0).normal(size=(8, 9, 21, 520))
        for name in STARTERS:
            model = load_model(name).for_learning()
            epochs = [model.features.epoch(x, 160, cap) for x in signals]
            trials = np.array(list(map(model.features.matrices, epochs)))
            model = model.calibrate(cap, trials, np.arange(8) % 2)
            print(model.decoder, round(model.predict(epochs[0]).probabilities.sum(), 9))
    """
    root = Path(bci_online.__file__).parents[1]
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=root)
    assert printed.split() == ["windowed-sp-mdm", "1.0", "sp-mdm", "1.0", "spd-mani-net", "1.0"]
