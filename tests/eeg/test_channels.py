import pytest

from bci_online.eeg.channels import choose_channels, resolve_labels, standard_label
from bci_online.eeg.header import Channel, StreamHeader
from bci_online.errors import UserError


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("Fc5.", "FC5"),
        ("C3..", "C3"),
        ("FCZ", "FCz"),
        ("EEG C3-Ref", "C3"),
        ("EEG-Cz", "Cz"),
        ("EEG CP1-A1", "CP1"),
        ("T3", "T7"),
        ("C4\n(R2)", "C4"),
        (" cpz [uV]", "CPz"),
        ("fcc5h", "FCC5h"),
        ("C3-C4", "C3-C4"),
        ("EOG C3", "EOG C3"),
        ("C33", "C33"),
    ],
)
def test_labels_get_their_standard_spelling(text, label):
    assert standard_label(text) == label


def test_the_choice_does_not_depend_on_the_amplifiers_order():
    assert choose_channels(["C4", "TRG", "Fp1", "C3", "FCz"]) == ("FCz", "C3", "C4")


def test_given_labels_name_the_first_channels_and_win():
    assert resolve_labels(["Fp1", "Fp2", "C3", "O1"], ["c3", "C4"]) == ("C3", "C4", "", "O1")


def test_biosemi_sockets_are_not_taken_for_sites():
    sockets = [f"{bank}{number}" for bank in "ABCD" for number in range(1, 33)]
    with pytest.raises(UserError, match="--labels"):
        choose_channels(resolve_labels(sockets))


@pytest.mark.parametrize(
    ("labels", "asked", "cause"),
    [
        (["", ""], (), "no labels"),
        (["C3", "C3", "C4"], (), "More than one"),
        (["AUX"] * 4, (), "No usable channels"),
        (["C3", "C4"], ("C3", "Pz"), "No channel is labelled Pz"),
    ],
)
def test_unusable_labels_are_explained(labels, asked, cause):
    with pytest.raises(UserError, match=f"{cause}.*--labels"):
        choose_channels(labels, asked)


@pytest.mark.parametrize(
    ("unit", "microvolts"),
    [
        *[(unit, 1) for unit in ("microvolts", "uV", "\u00b5V", "\u03bcV", "-6", "")],
        *[("mV", 1e3), ("V", 1e6), ("Volts", 1e6), ("0", 1e6)],
    ],
)
def test_units(unit, microvolts):
    assert StreamHeader("", "", 1, (Channel("C3", unit, 0.5),)).microvolts == 0.5 * microvolts
