import numpy as np
import pytest
import pyxdf
from scipy import signal

from bci_online.eeg.quality import assess


def eeg(rate, n_channels=8, seconds=3, seed=0):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(round(rate * seconds), n_channels))
    smooth = signal.sosfilt(signal.butter(1, 15, fs=rate, output="sos"), noise, axis=0)
    return 15 * smooth / smooth.std()


@pytest.mark.parametrize("rate", [125, 160, 250.4, 1000, 2048])
@pytest.mark.parametrize("mains", [50, 60])
def test_each_fault_is_named_whatever_the_offset(rate, mains):
    values = eeg(rate, 10)
    times = np.arange(len(values)) / rate
    values[:, 3] *= 8
    values[:, 4] += 150 * np.sin(2 * np.pi * mains * times)
    values += np.linspace(-400_000, 400_000, 10) + 300 * times[:, None]
    values[:, 0], values[:, 1], values[40, 2] = 0, 187_500, np.nan
    states = assess(values.astype(np.float32), rate).states
    assert states == ("flat", "railed", "nan", "noisy", "mains", *["good"] * 5)


def test_a_blink_is_no_fault():
    values = eeg(250)
    values[300:375, 0] += 200 * np.hanning(75)
    assert set(assess(values, 250).states) == {"good"}


def test_a_cap_that_is_noisy_all_over_is_not_good():
    assert set(assess(20 * eeg(250), 250).states) == {"noisy"}


def test_the_spectrum_agrees_with_welch():
    values = eeg(250, seconds=200)
    check = assess(values, 250)
    frequencies, power = signal.welch(values, 250, nperseg=250, axis=0)
    np.testing.assert_allclose(check.frequencies, frequencies)
    np.testing.assert_allclose(check.power[2:70].mean(1), power[2:70].mean(1), rtol=0.1)


@pytest.mark.parametrize("n_times", [1, 3, 30])
@pytest.mark.parametrize("value", [0.0, np.nan, np.inf])
def test_little_or_nothing_still_gets_a_state(n_times, value):
    check = assess(np.full((n_times, 2), value), 250)
    assert set(check.states) <= {"flat", "nan"}
    assert np.isfinite(check.power).all()


@pytest.mark.parametrize("name", ["A/rec1.xdf", "B/rec2.xdf", "C/rec1.xdf"])
def test_openbci_has_five_flat_channels(data, name):
    streams, _ = pyxdf.load_xdf(data / "openbci" / name)
    values = max((stream["time_series"] for stream in streams), key=np.size)
    for start in range(0, len(values) - 375, 2500):
        states = assess(values[start : start + 375], 125).states
        assert [n for n, state in enumerate(states) if state == "flat"] == [11, 12, 13, 14, 15]
