import pytest

from bci_online.eeg.markers import CueMatcher, marker_text, parse_events

CLASSES = ("left", "right")


@pytest.mark.parametrize(
    "text", ["left", "Left ", "left_hand", "Left Hand", "769", "769.0", "OVTK_GDF_Left"]
)
def test_usual_spellings_need_no_events(text):
    assert CueMatcher(CLASSES, {})(text) == "left"


@pytest.mark.parametrize(
    "text", ["2", "2.000000000000000", "S  2", "Stimulus/S  2", "002", "0.5\t2", "2\0"]
)
def test_numbers_match_as_a_person_would_match_them(text):
    assert CueMatcher(CLASSES, parse_events("left=2,right=3"))(text) == "left"


@pytest.mark.parametrize("text", ["", "22", "2.5", "-2", "Response/R  2", "left", "20"])
def test_other_markers_do_not_match(text):
    assert CueMatcher(CLASSES, parse_events("left=2,right=3"))(text) is None


def test_events_may_swap_the_usual_spellings():
    assert CueMatcher(CLASSES, parse_events("left=right,right=left"))("left") == "right"


def test_markers_may_hold_commas_and_a_class_several_markers():
    assert parse_events("left=switch,3,0,2, right=b,right=c") == {
        "left": ("switch,3,0,2",),
        "right": ("b", "c"),
    }


@pytest.mark.parametrize("events", ["left", "left=,right=3", "left=2,right=2.0"])
def test_wrong_events_are_refused(events):
    with pytest.raises(ValueError, match="marker"):
        parse_events(events)


def test_any_sample_becomes_text():
    assert marker_text([b"\xff", b"left"]) == "\ufffd\tleft"
