"""What ends up on the screen, checked on the pixels."""

import math
from dataclasses import replace

import mne
import numpy as np
import pyqtgraph as pg
import pytest
from PySide6.QtGui import QImage, QPainter
from scipy.stats import spearmanr

from bci_online.eeg.channels import is_site, site_of, standard_label
from bci_online.gui.drawing import angles
from bci_online.gui.glide import Glide
from bci_online.gui.head_map import position
from bci_online.gui.pictures import Frame, paint_bars, paint_hands, paint_targets
from bci_online.gui.recent import RecentSignal
from bci_online.gui.stage import Stage
from bci_online.gui.traces import TracePlot, TraceRow
from bci_online.session.events import Feedback
from bci_online.session.messages import Scene, Traces, View
from bci_online.session.scores import Score
from bci_online.session.settings import Display, Settings, Words
from bci_online.session.state import State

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
    def stage(classes, scene, settings=None, view=None, **display):
        qtbot.addWidget(widget := Stage())
        widget.resize(500, 500)
        settings = Settings(display=Display(**display), feedback={"rate": 100}, **settings or {})
        widget.show_view(replace(View(settings, classes=classes, step="feedback"), **view or {}))
        widget.show_scene(scene)
        return widget

    return stage


@pytest.fixture
def move(qtbot):
    def move(widget, *levels):
        widget.show_feedback(Feedback(math.inf, (), levels, levels=levels))
        qtbot.waitUntil(lambda: tuple(widget.frame().levels.values()) == levels)
        return widget

    return move


def moving_part(widget):
    """The pixels in the colour of feedback."""
    image = widget.grab().toImage()
    pixels = pg.functions.ndarray_from_qimage(image).astype(int)
    return 255 * (pixels[..., 0] - pixels[..., 2] > 80)


@pytest.mark.parametrize("classes", [FOUR, ("right", "rest"), ("fists", "feet"), tuple("abcdef")])
def test_cues_are_central_and_all_differ(stage, classes):
    pictures = [brightness(stage(classes, Scene("cue", name))) for name in classes]
    assert len({picture.tobytes() for picture in pictures}) == len(classes)
    assert all(abs(centre_of_light(picture)[0]) < 0.02 for picture in pictures)
    assert len(set(angles(classes))) == len(classes)


def test_lateral_cues_and_feedback_point_to_their_side(stage, move):
    classes = ("right_hand", "left_hand")
    cue = stage(classes, Scene("cue", "left_hand"), cue_position="lateral")
    assert centre_of_light(brightness(cue))[0] < -0.1
    bars = stage(classes, Scene("feedback"))
    move(bars, 1.5, -1.5)
    assert centre_of_light(brightness(bars))[0] > 0.1


@pytest.mark.parametrize("kind", ["cross", "cue", "imagine"])
def test_no_feedback_shows_during_the_scored_epoch(stage, move, kind):
    widget = stage(FOUR[:2], Scene("cue", "left"), photodiode=True)
    widget.show_scene(Scene(kind, "left"))
    before = brightness(widget)
    move(widget, 1, -1)
    np.testing.assert_array_equal(brightness(widget), before)
    assert before[-5, 5] == (255 if kind == "cue" else 0)


def test_the_bar_appears_with_the_evidence_already_in_it(stage, move):
    widget = move(stage(FOUR[:2], Scene("cue", "left")), 1, -1)
    widget.show_scene(Scene("imagine", "left"))
    widget.show_scene(Scene("feedback", "left"))
    assert centre_of_light(moving_part(widget))[0] < -0.1


@pytest.mark.parametrize("calibrating", [False, True])
def test_a_setting_shows_the_bar_from_the_cue_of_a_test_trial(stage, move, calibrating):
    view = {"calibration_due": calibrating}
    widget = stage(FOUR[:2], Scene("cue", "left"), view=view, feedback_from_cue=True)
    assert moving_part(move(widget, 1, -1)).any() != calibrating


@pytest.mark.parametrize("classes", [FOUR[:2], FOUR[:3], FOUR, ("left", "rest"), ("feet", "rest")])
def test_the_cursor_is_in_a_target_when_its_level_is_one(stage, move, classes):
    for name, angle in zip(classes, np.radians(angles(classes)), strict=True):
        widget = stage(classes, Scene("cue", name), {"task": "targets"})
        move(widget, *(1 if other == name else 0.4 for other in classes))
        target = 0.33 * np.array([np.cos(angle), np.sin(angle)])
        assert np.linalg.norm(centre_of_light(moving_part(widget)) - target) < 0.035


def test_a_new_cue_does_not_show_the_last_trials_cursor(stage, move):
    widget = move(stage(FOUR[:2], Scene("feedback", "left"), {"task": "targets"}), 1, -1)
    widget.show_scene(Scene("cue", "right"))
    widget.show_feedback(Feedback(0, (), (1, 0), levels=(1, -1)))
    assert widget.feedback is None
    np.testing.assert_allclose(centre_of_light(moving_part(widget)), 0, atol=0.005)


def test_gliding_is_even_and_never_jumps_or_overshoots():
    glide = Glide(1)
    glide.aim([1], now=0, seconds=1)
    assert [glide.at(time)[0] for time in (0, 0.25, 0.5, 9)] == [0, 0.25, 0.5, 1]
    glide.aim([0], now=0.5, seconds=1)
    assert [glide.at(time)[0] for time in (0.5, 1, 9)] == [0.5, 0.25, 0]


def test_the_cursor_is_painted_between_two_feedbacks(qtbot):
    places = set()

    class Watched(Stage):
        def paintEvent(self, event):
            places.add(self.frame().levels["left"])
            super().paintEvent(event)

    qtbot.addWidget(widget := Watched())
    widget.show_view(View(Settings(task="targets", feedback={"rate": 1}), classes=FOUR[:2]))
    widget.show_scene(Scene("feedback", "left"))
    widget.show()
    widget.show_feedback(Feedback(0, (), (1, 0), levels=(1, -1)))
    qtbot.waitUntil(lambda: len(places) > 6)
    assert max(places) < 1


@pytest.mark.parametrize("picture", [paint_bars, paint_targets, paint_hands])
@pytest.mark.parametrize("self_paced", [False, True])
def test_a_picture_changes_only_in_the_area_that_is_painted_again(qapp, picture, self_paced):
    frame = Frame(Settings(self_paced=self_paced), dict.fromkeys(FOUR[:3], 0.0), "left")
    further = dict.fromkeys(FOUR[:3], 2.0) if picture is not paint_targets else {"left": 0.2}
    images, areas = [], []
    for each in (frame, replace(frame, levels={**frame.levels, **further}, selected="left")):
        images.append(image := QImage(1000, 1000, QImage.Format.Format_RGB32))
        image.fill(0)
        with QPainter(image) as painter:
            painter.translate(500, 500)
            areas.append(picture(painter, each).translated(500, 500))
    before, after = map(pg.functions.ndarray_from_qimage, images)
    rows, columns = np.nonzero((before != after).any(axis=2))
    assert areas[0].contains(columns.min(), rows.min())
    assert areas[0].contains(columns.max(), rows.max())


@pytest.mark.parametrize(("cue", "task"), [("right", "cues"), ("rest", "targets")])
def test_a_central_hand_closes_with_its_evidence(stage, move, cue, task):
    widget = stage(("right", "rest"), Scene("feedback", cue), {"task": task}, feedback="hand")
    hands = [moving_part(move(widget, level, -level)) for level in (0, 0.3, 0.6, 0.9)]
    fingertips = [np.nonzero(hand)[0].min() for hand in hands]
    assert np.diff(fingertips).min() > 5
    assert all(np.abs(centre_of_light(hand)).max() < 0.07 for hand in hands)


def test_every_text_comes_from_the_studys_words(stage):
    blank = dict.fromkeys(Words.model_fields, "") | {"classes": {"feet": "", "rest": ""}}
    between = {"state": State.BETWEEN_RUNS, "score": Score(n_test=4)}
    places = {
        "instructions": (Scene(), {"step": "cap"}),
        "wait": (Scene(), {}),
        "block_break": (Scene(), between),
        "finished": (Scene(), {"step": "result"}),
        "points": (Scene("rest"), between),
        "best": (Scene("break"), between),
        "hold_still": (Scene("feedback"), {}),
        "classes": (Scene("cue", "rest"), {"calibration_due": True}),
        **{kind: (Scene(kind), {}) for kind in ("baseline", "paused")},
        **{end: (Scene("outcome", "feet", 1, end), {}) for end in ("hit", "miss", "timeout")},
    }
    assert set(places) == set(Words.model_fields)
    for key, (scene, view) in places.items():
        pictures = []
        for words in (blank, blank | {key: {"rest": "Ruhe"} if key == "classes" else "Ωμέγα"}):
            widget = stage(("feet", "rest"), scene, {"task": "targets", "words": words}, view)
            widget.show_feedback(Feedback(0, (), (0, 0), held=True, levels=(0, 0)))
            pictures.append(brightness(widget))
        assert np.abs(pictures[0] - pictures[1]).max() > 40, key


@pytest.mark.parametrize(
    "text", ["Bitte ganz still sitzen. " * 40, "w" * 600, "<!-- plain -->" * 9]
)
def test_long_words_wrap_within_the_screen_as_plain_text(stage, text):
    widget = stage(FOUR[:2], Scene("paused"), {"words": {"paused": text}})
    rows, columns = np.nonzero(brightness(widget) > 60)
    assert 20 < np.ptp(rows) < 400
    assert 300 < np.ptp(columns) < 460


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
