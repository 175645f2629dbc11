import numpy as np
import pytest
from scipy.signal import butter, sosfilt

from bci_online.eeg.clocks import Track
from bci_online.eeg.filters import FilterBank
from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import Opened, Samples
from bci_online.eeg.quality import dead_channels
from bci_online.eeg.ring import RingBuffer

RATE = 250


def follow(rate, times):
    track = Track()
    track.take(Opened(StreamHeader("", "", rate, ())))
    track.take(Samples(times, times))
    return track.timelines[0], track.gaps


def filtered(block, splits=()):
    bank = FilterBank([(8, 30)], 4, RATE, len(block))
    return np.concatenate([bank(part) for part in np.split(block, splits, axis=1)], axis=-1)[0]


def test_the_filter_is_a_causal_butterworth_that_ignores_dc():
    signal = np.random.default_rng(0).normal(size=(3, 1000))
    signal[:, 0] = 0
    expected = sosfilt(butter(4, (8, 30), "bandpass", fs=RATE, output="sos"), signal)
    np.testing.assert_allclose(filtered(signal + 190_000), expected, atol=1e-8)


@pytest.mark.parametrize("n_channels", [1, 21])
@pytest.mark.parametrize(
    ("band", "order", "rate"), [((8, 30), 1, 125), ((2, 7), 4, 2000), ((0.1, 4), 8, 16384)]
)
def test_any_filter_equals_scipys_and_has_the_same_bits_in_any_chunks(
    band, order, rate, n_channels
):
    random = np.random.default_rng(0)
    signal = random.normal(size=(n_channels, 4 * rate)).cumsum(1)
    expected = sosfilt(
        butter(order, band, "bandpass", fs=rate, output="sos"), signal - signal[:, :1]
    )
    whole, chunked = (FilterBank([band, (13, 30)], order, rate, n_channels) for _ in range(2))
    parts = np.split(signal, np.unique(random.integers(1, 4 * rate, 200)), axis=1)
    joined = np.concatenate(list(map(chunked, parts)), axis=-1)
    np.testing.assert_array_equal(joined, whole(signal))
    np.testing.assert_allclose(joined[0], expected, atol=1e-5 * expected.std())


@pytest.mark.parametrize("seed", range(5))
def test_nan_never_stays_in_the_filter_however_it_is_chunked(seed):
    random = np.random.default_rng(seed)
    clean = random.normal(size=(3, 2000))
    holed = np.where((random.random(clean.shape) < 0.02) & (np.arange(2000) < 500), np.nan, clean)
    whole = filtered(holed)
    np.testing.assert_array_equal(filtered(holed, np.unique(random.integers(1, 2000, 90))), whole)
    np.testing.assert_allclose(whole[:, 1500:], filtered(clean)[:, 1500:], atol=1e-9)


def test_the_ring_gives_back_any_recent_stretch():
    random = np.random.default_rng(0)
    ring, numbers = RingBuffer((), 50), np.arange(2000.0)
    for block in np.split(numbers, np.arange(7, 2000, 23)):
        ring.write(block)
        start, stop = sorted(random.integers(ring.oldest, ring.count + 1, 2))
        np.testing.assert_array_equal(ring.read(start, stop), numbers[start:stop])
    with pytest.raises(IndexError):
        ring.read(0, 10)


def test_dead_channels_are_named():
    values = np.random.default_rng(0).normal(0, 10, (500, 7)) + 50_000 * (np.arange(7) == 0)
    values[:, 1] = 0
    values[:, 2] = 187_500
    values[499, 3] = np.nan
    values[100:300, 4] = 3
    values[:, 5] = (values[:, 5] * 500).clip(-3276, 3276)
    values[:, 6] *= 1e-3
    expected = {1: "flat", 2: "railed", 3: "nan", 4: "flat", 5: "railed", 6: "flat"}
    assert dead_channels(values, RATE) == expected


def test_a_marker_lands_on_its_sample_after_hours_of_a_fast_clock():
    true_rate = 1000.012
    times = np.arange(3 * 3600 * 1000) / true_rate
    timeline, gaps = follow(1000, times)
    assert gaps == []
    assert timeline.locate(times[-500] + 0.0003) == len(times) - 500
    assert timeline.overall_rate == pytest.approx(true_rate)
    assert (timeline.lost_samples, timeline.wrong_rate) == (0, False)


def test_a_gap_is_found_and_a_smaller_loss_is_reported_later():
    times = np.delete(np.arange(20 * RATE) / RATE, [*range(1000, 1050), *range(3000, 3004)])
    timeline, gaps = follow(RATE, times)
    assert gaps == [1000]
    assert timeline.lost_samples == pytest.approx(54, abs=1)
    assert (timeline.fault(990, 1010), timeline.fault(1001, 3100)) == ("gap", None)


@pytest.mark.parametrize("seed", range(5))
def test_bursts_are_not_gaps_but_a_lost_second_among_them_is(seed):
    lateness = np.random.default_rng(seed).uniform(0, 0.3, 60 * RATE // 10).repeat(10)
    times = np.arange(60 * RATE) / RATE + lateness
    times[40 * RATE :] += 1.3
    timeline, gaps = follow(RATE, times)
    assert gaps == [40 * RATE]
    assert not timeline.wrong_rate
    assert timeline.lost_samples == pytest.approx(1.3 * RATE, rel=0.2)


@pytest.mark.parametrize("delivered", [110, 160, 256, 1000])
def test_a_wrong_rate_is_measured(delivered):
    timeline, _ = follow(200, np.arange(6000) / delivered)
    assert timeline.wrong_rate
    assert timeline.measured_rate == pytest.approx(delivered)


def test_a_backlog_at_the_start_is_no_wrong_rate():
    timeline, _ = follow(RATE, np.maximum(np.arange(8 * RATE) / RATE, 5))
    assert not timeline.wrong_rate


def test_a_fingerprint_is_the_same_when_taken_in_stretches(monkeypatch):
    from support import simulate

    from bci_online.eeg import fingerprint

    inputs, prints = simulate(12).inputs(), []
    for stretch in (10**9, 700):
        monkeypatch.setattr(fingerprint, "_STRETCH", stretch)
        printer = fingerprint.Fingerprinter()
        for item in inputs:
            printer.take(item)
        prints.append(printer.fingerprint())
    assert len(prints[0]) > 100
    assert prints[0] == prints[1]
