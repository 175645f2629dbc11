"""The reports' figures, as SVG whose text can still be edited."""

import base64
import functools
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from typing import ParamSpec

import matplotlib
import mne
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bci_online.eeg.features import Window
from bci_online.eeg.quality import SPECTRUM_HZ
from bci_online.report.physiology import RHYTHMS, percent
from bci_online.report.statistics import exact_interval, mean_and_error
from bci_online.session.events import Trial
from bci_online.session.scores import Score

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_GREY = "#6b7280"
_WIDTH = 8.0
_MOST_NAMED = 7
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "bci-online",
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}
P = ParamSpec("P")


def _svg(draw: Callable[P, Figure]) -> Callable[P, str]:
    """Have a function return its figure as a data URL."""

    @functools.wraps(draw)
    def drawn(*args: P.args, **kwargs: P.kwargs) -> str:
        content = io.BytesIO()
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text
            draw(*args, **kwargs).savefig(content, format="svg", metadata={"Date": None})
        return f"data:image/svg+xml;base64,{base64.b64encode(content.getvalue()).decode()}"

    return drawn


@_svg
def trial_by_trial(trials: Sequence[Trial], classes: Sequence[str]) -> Figure:
    """Draw the probability that each test trial gave to its cue."""
    figure = Figure((_WIDTH, 2.3))
    axes = figure.subplots()
    for column, (name, colour) in enumerate(zip(classes, cycle(_COLOURS))):
        decided = [trial for trial in trials if trial.label == name and trial.prediction]
        axes.scatter([], [], 22, colour, label=name)
        axes.scatter(
            [trial.trial for trial in decided],
            [trial.probabilities[column] for trial in decided],
            22,
            [colour if trial.prediction == name else "white" for trial in decided],
            edgecolors=colour,
            clip_on=False,
        )
    if undecided := [trial.trial for trial in trials if not trial.prediction]:
        axes.plot(undecided, [0] * len(undecided), "kx", label="no decision", clip_on=False)
    _chance(axes, 1 / len(classes))
    axes.set(xlabel="Trial", ylabel="Probability of the cued class", ylim=(0, 1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _legend(figure, axes)
    return figure


@_svg
def probability_courses(times: np.ndarray, courses: Mapping[str, np.ndarray], end: float) -> Figure:
    """Draw each class's probabilities, (n_trials, n_times), over the trials that cued it."""
    figure = Figure((_WIDTH, 2.6))
    axes = figure.subplots()
    _courses(axes, times, courses, lambda values: values)
    _chance(axes, 1 / len(courses))
    axes.axvline(end, color=_GREY, linewidth=0.8)
    axes.text(end, 0.02, " decision", color=_GREY)
    axes.set(xlabel="End of the window, after the cue (s)", ylabel="Probability of the cued class")
    axes.set(ylim=(0, 1))
    _legend(figure, axes)
    return figure


@_svg
def erd_courses(
    times: np.ndarray, changes: Mapping[str, np.ndarray], sites: Sequence[str], window: Window
) -> Figure:
    """Draw each class's log power changes, (n_trials, n_rhythms, n_sites, n_times)."""
    figure = Figure((_WIDTH, 4.4))
    grid = figure.subplots(len(RHYTHMS), len(sites), sharex=True, sharey="row", squeeze=False)
    for (row, column), axes in np.ndenumerate(grid):
        _courses(axes, times, {k: v[:, row, column] for k, v in changes.items()}, percent)
        axes.axvspan(*window, color="#000000", alpha=0.05, linewidth=0)
        axes.axvline(0, color=_GREY, linewidth=0.8)
        _chance(axes, 0)
        axes.set(title=f"{sites[column]}, {_rhythm(row)}")
        axes.set(xlabel="Time after the cue (s)", ylabel="Power change (%)")
        axes.label_outer()
    _legend(figure, grid[0, 0])
    return figure


@functools.cache
def montage() -> "mne.channels.DigMontage":
    """Return the 10-5 system's positions, whose name differs between versions of MNE."""
    names = [name for name in mne.channels.get_builtin_montages() if name.endswith("_1005")]
    return mne.channels.make_standard_montage(names[-1])


@_svg
def scalp_maps(changes: Mapping[str, np.ndarray], sites: Sequence[str]) -> Figure:
    """Draw each class's percent changes, (n_rhythms, n_sites), between the electrodes only."""
    info = mne.create_info(list(sites), 1.0, "eeg").set_montage(montage())
    figure = Figure((min(_WIDTH, 1.5 + 2.1 * len(changes)), 4.2))
    grid = figure.subplots(len(RHYTHMS), len(changes), squeeze=False)
    limit = max(10.0, float(np.quantile(np.abs(list(changes.values())), 0.98)))
    for (row, column), axes in np.ndenumerate(grid):
        name = list(changes)[column]
        image, _ = mne.viz.plot_topomap(
            changes[name][row],
            info,
            axes=axes,
            cmap="RdBu_r",
            vlim=(-limit, limit),
            contours=0,
            extrapolate="local",
            res=96,
            show=False,
        )
        axes.set_title(f"{name}, {_rhythm(row)}")
    figure.colorbar(image, ax=grid, shrink=0.6, label="Power change (%)")
    return figure


@_svg
def spectra(power: np.ndarray) -> Figure:
    """Draw the channels' spectra, (n_channels, n_frequencies), and their median."""
    figure = Figure((_WIDTH, 2.4))
    axes = figure.subplots()
    decibels = 10 * np.ma.log10(np.ma.masked_less(power, 1e-9))
    axes.plot(SPECTRUM_HZ, decibels.T, color=_GREY, linewidth=0.5, alpha=0.4)
    axes.plot(SPECTRUM_HZ, np.ma.median(decibels, axis=0), color=_COLOURS[0], linewidth=1.8)
    axes.set(xlabel="Frequency (Hz)", ylabel="Power (dB re 1 \N{MICRO SIGN}V²/Hz)")
    return figure


@_svg
def selections(made: Sequence[tuple[float, str]], classes: Sequence[str]) -> Figure:
    """Draw when each class was selected."""
    figure = Figure((_WIDTH, 0.9 + 0.35 * len(classes)))
    axes = figure.subplots()
    for row, (name, colour) in enumerate(zip(classes, cycle(_COLOURS))):
        axes.vlines([time for time, one in made if one == name], row - 0.4, row + 0.4, colour)
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="Time in the recording (s)")
    return figure


@_svg
def people(tallies: Mapping[str, Score], mean: float, chance: float) -> Figure:
    """Draw each person's accuracy and its interval."""
    figure = Figure((_WIDTH, 2.5))
    axes = figure.subplots()
    for place, tally in enumerate(tallies.values()):
        low, high = exact_interval(tally)
        axes.vlines(place, 100 * low, 100 * high, _COLOURS[0])
        axes.plot(
            place, 100 * tally.n_correct / tally.n_test, "o", color=_COLOURS[0], clip_on=False
        )
    axes.axhline(100 * mean, color=_COLOURS[1], linewidth=1, label="mean")
    _chance(axes, 100 * chance)
    axes.set_xticks(range(len(tallies)), list(tallies), rotation=90 * (len(tallies) > 12))
    axes.set(ylabel="Accuracy (%)", ylim=(0, 100), xlim=(-0.7, len(tallies) - 0.3))
    _legend(figure, axes)
    return figure


@_svg
def learning_curves(panels: Mapping[str, Mapping[str, Sequence[float]]], chance: float) -> Figure:
    """Draw a panel for each axis label, with each person's accuracies and their mean."""
    figure = Figure((_WIDTH, 2.7))
    grid = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (xlabel, curves) in zip(grid, panels.items(), strict=True):
        named = len(curves) < _MOST_NAMED
        table = np.full((len(curves), max(map(len, curves.values()))), np.nan)
        steps = np.arange(table.shape[1]) + 1
        for row, (person, colour) in enumerate(zip(curves, cycle(_COLOURS if named else [_GREY]))):
            table[row, : len(curves[person])] = np.multiply(100, curves[person])
            label = person if named else None
            axes.plot(steps, table[row], ".-", color=colour, lw=0.8, label=label, clip_on=False)
        if len(curves) > 1:
            axes.plot(steps, mean_and_error(table)[0], "ko-", lw=2, label="mean", clip_on=False)
        _chance(axes, 100 * chance)
        axes.set(xlabel=xlabel, ylabel="Accuracy (%)", ylim=(0, 100))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.label_outer()
    _legend(figure, grid[0])
    return figure


def _courses(
    axes: Axes,
    times: np.ndarray,
    by_class: Mapping[str, np.ndarray],
    scale: Callable[[np.ndarray], np.ndarray],
) -> None:
    for (name, values), colour in zip(by_class.items(), cycle(_COLOURS)):
        if len(values):
            mean, error = mean_and_error(values)
            band = scale(mean - error), scale(mean + error)
            axes.plot(times, scale(mean), color=colour, label=f"{name} (n = {len(values)})")
            axes.fill_between(times, *band, color=colour, alpha=0.18, linewidth=0)
    axes.margins(x=0)


def _chance(axes: Axes, level: float) -> None:
    axes.axhline(level, color=_GREY, linewidth=0.8, linestyle="--", zorder=0)


def _legend(figure: Figure, axes: Axes) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=7)


def _rhythm(row: int) -> str:
    name, (low, high) = list(RHYTHMS.items())[row]
    return f"{name} {low:g}\N{EN DASH}{high:g} Hz"
