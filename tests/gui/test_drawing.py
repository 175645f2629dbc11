"""What ends up on the screen, checked on the pixels."""

import mne
import numpy as np
import pyqtgraph as pg
import pytest
from scipy.stats import spearmanr

from bci_online.eeg.channels import is_site, site_of, standard_label
from bci_online.gui.head_map import position
from bci_online.gui.recent import RecentSignal
from bci_online.gui.stage import Stage, angles
from bci_online.gui.traces import TracePlot, TraceRow
from bci_online.session.events import Feedback
from bci_online.session.messages import Scene, Traces, View
from bci_online.session.settings import Display, Settings

FOUR = ("left", "right", "feet", "tongue")


def brightness(widget):
    image = widget.grab().toImage()
    return pg.functions.ndarray_from_qimage(image)[..., :3].mean(axis=2)


def centre_of_light(pixels):
    """From -0.5 to 0.5, to the right and downwards."""
    rows, columns = np.nonzero(pixels > 100)
    return np.array([columns.mean() / pixels.shape[1], rows.mean() / pixels.shape[0]]) - 0.5


@pytest.fixture
def stage(qtbot):
    def stage(classes, scene, **display):
        qtbot.addWidget(widget := Stage())
        widget.resize(500, 500)
        widget.show_view(View(Settings(display=Display(**display)), classes=classes))
        widget.show_scene(scene)
        return widget

    return stage


@pytest.mark.parametrize("classes", [FOUR, ("fists", "feet"), tuple("abcdef")])
def test_cues_are_central_and_all_differ(stage, classes):
    pictures = [brightness(stage(classes, Scene("cue", name))) for name in classes]
    assert len({picture.tobytes() for picture in pictures}) == len(classes)
    assert all(abs(centre_of_light(picture)[0]) < 0.02 for picture in pictures)
    assert len(set(angles(classes))) == len(classes)


def test_lateral_cues_and_feedback_point_the_right_way(stage):
    classes = ("right_hand", "left_hand")
    cue = stage(classes, Scene("cue", "left_hand"), cue_position="lateral")
    assert centre_of_light(brightness(cue))[0] < -0.1
    bars = stage(classes, Scene("feedback"))
    bars.show_feedback(Feedback(0, (0.95, 0.05), (0.95, 0.05)))
    assert centre_of_light(brightness(bars))[0] > 0.1


@pytest.mark.parametrize("kind", ["cross", "cue", "imagine"])
def test_no_feedback_shows_during_the_scored_epoch(stage, kind):
    widget = stage(FOUR[:2], Scene(kind, "left"), photodiode=True)
    before = brightness(widget)
    widget.show_feedback(Feedback(0, (0.9, 0.1), (0.9, 0.1)))
    np.testing.assert_array_equal(brightness(widget), before)
    assert before[-5, 5] == (255 if kind == "cue" else 0)


def test_sites_lie_where_mne_has_them():
    montage = mne.channels.make_standard_montage("spherical_1005").get_positions()["ch_pos"]
    sites = {standard_label(name): xyz for name, xyz in montage.items() if is_site(name)}
    x, y, z = np.array(list(sites.values())).T
    theirs = np.array([x, y]) / (np.linalg.norm([x, y, z], axis=0) + z)  # stereographic
    ours = np.array([position(site_of(site)) for site in sites]).T
    assert all(spearmanr(a, b).statistic > 0.98 for a, b in zip(ours, theirs, strict=True))


@pytest.mark.parametrize("rate", [125, 1000])
def test_traces_show_alpha_without_offset_or_mains(rate):
    times = np.arange(4 * rate) / rate
    waves = 30 * np.sin(2 * np.pi * np.outer(times, [10, 60]))
    signal = RecentSignal()
    signal.extend(Traces(waves + 300_000, rate))
    alpha, mains = np.abs(signal.filtered(signal.samples(2), [0, 1])).max(axis=1)
    assert alpha == pytest.approx(30, rel=0.15)
    assert mains < 1


def test_scrolling_gives_the_picture_that_drawing_at_once_does(qtbot):
    rng = np.random.default_rng(1)
    values = rng.normal(size=(8000, 3)).cumsum(axis=0)
    values[6000, 1] = np.nan
    pictures = []
    for cuts in ([], np.sort(rng.integers(0, len(values), 150))):
        signal = RecentSignal()
        qtbot.addWidget(plot := TracePlot(signal))
        plot.resize(700, 300)
        plot.arrange([TraceRow(column, "C3", True) for column in range(3)], 100)
        for chunk in np.split(values, cuts):
            signal.extend(Traces(chunk, 1000))
            picture = brightness(plot)
        pictures.append(picture[:, 50:])
    assert (pictures[0] < 200).sum() > 1500
    assert (np.abs(pictures[0] - pictures[1]) > 100).sum() < 50
