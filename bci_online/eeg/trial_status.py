"""What became of a trial."""

from enum import StrEnum


class TrialStatus(StrEnum):
    """The ``status`` column of ``predictions.csv``. Each has its ``meaning`` in plain words."""

    meaning: str

    def __new__(cls, word: str, meaning: str = "") -> "TrialStatus":
        status = str.__new__(cls, word)
        status._value_, status.meaning = word, meaning
        return status

    OK = "ok", "Decided, or used for calibration"
    ARTIFACT = "artifact", "Unusually strong activity, such as a blink or a clench"
    SURPLUS = "surplus", "Its class had enough calibration trials without it"
    GAP = "gap", "Samples were missing from the epoch"
    FLAT = "flat", "An electrode in use was flat"
    RAILED = "railed", "An electrode in use was at the amplifier's limit"
    NAN = "nan", "An electrode in use gave no numbers"
    RATE = "rate", "Samples came at another rate than the declared one"
    LATE = "late", "The marker came too late"
    INCOMPLETE = "incomplete", "The recording ended before the epoch did"
    ABORTED = "aborted", "The operator ended the trial"
    CHANGED = "changed", "The stream had come back with another rate or other channels"
    CHANNELS = "channels", "The stream had no usable channels"
    UNCALIBRATED = "uncalibrated", "The slice gave no calibration"
    ERROR = "error", "The decoder failed"
