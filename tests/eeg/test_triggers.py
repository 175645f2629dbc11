import numpy as np
import pytest
from scipy.signal import resample_poly

from bci_online.eeg.triggers import TriggerReader

ONSETS, CODES = [100, 300, 500], [3, 1, 6]


def line(length=20, rest=0):
    values = np.full(700, float(rest))
    for onset, code in zip(ONSETS, CODES, strict=True):
        values[onset : onset + length] += code
    return values


def staggered(length):
    values = line(length)
    values[[100, 100 + length, 500, 500 + length]] = 1, 2, 4, 2
    return values


def state_bits():
    values = line(rest=1 << 20)
    values[200:310] += 1 << 16
    return values


LINES = {
    "plain": line(),
    "one sample": line(1),
    "bits apart": staggered(20),
    "bits apart in a short pulse": staggered(2),
    "rests high": line(rest=65280),
    "rests far below": line(rest=-8191999),
    "replaces its rest": np.where(line(), line(), 255),
    "state bits": state_bits(),
    "held": np.repeat([0.0, *CODES], [100, 200, 200, 200]),
    "rings": resample_poly(np.repeat(line(), 8), 1, 8),
    "rings on a rest": resample_poly(np.repeat(line(), 8), 1, 8) - 8191999,
}


@pytest.mark.parametrize("chunk", [1, 7, 700])
@pytest.mark.parametrize("kind", LINES)
def test_each_pulse_is_one_marker_of_its_settled_code(kind, chunk):
    read, stamps, values = TriggerReader(250), np.arange(700.0), LINES[kind]
    parts = [slice(start, start + chunk) for start in range(0, 700, chunk)]
    markers = [marker for part in parts for marker in read(stamps[part], values[part])]
    assert [int(marker.text) for marker in markers] == CODES
    late = 1 if "rings" in kind else 0
    np.testing.assert_allclose([marker.stamp for marker in markers], ONSETS, rtol=0, atol=late)


def test_a_counter_gives_no_markers():
    assert TriggerReader(250)(np.arange(2000.0), np.arange(2000.0) % 256) == []
