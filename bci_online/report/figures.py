"""The reports' figures, as SVG whose text can still be edited."""

import base64
import functools
import io
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import ParamSpec

import matplotlib
import mne
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from bci_online.eeg.channels import LINES, site_of
from bci_online.eeg.features import Window
from bci_online.eeg.quality import SPECTRUM_HZ
from bci_online.report.physiology import FREQUENCIES, RHYTHMS, percent
from bci_online.report.statistics import Moments, exact_interval
from bci_online.session.control_scores import ControlScore, blind_guessing
from bci_online.session.events import Trial
from bci_online.session.scores import Score

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_GREY = "#6b7280"
_WIDTH = 8.0
_MOST_NAMED = 7
_MOST_ROWS = 64  # of an r² map
_LEAST_R2 = 0.1  # a map of noise must not fill the scale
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
def evidence_courses(times: np.ndarray, courses: Mapping[str, Moments], end: float) -> Figure:
    """Draw each class's evidence, (n_times,), over the trials that cued it."""
    figure = Figure((_WIDTH, 2.6))
    axes = figure.subplots()
    _courses(axes, times, courses, (), lambda values: values)
    _chance(axes, 1 / len(courses))
    axes.axvline(end, color=_GREY, linewidth=0.8)
    axes.text(end, 0.02, " decision", color=_GREY)
    axes.set(xlabel="End of the window, after the cue (s)", ylabel="Evidence for the cued class")
    axes.set(ylim=(0, 1))
    _legend(figure, axes)
    return figure


@_svg
def erd_courses(
    times: np.ndarray, changes: Mapping[str, Moments], sites: Mapping[str, int], window: Window
) -> Figure:
    """Draw each class's log power changes, (n_rhythms, n_channels, n_times), at some rows."""
    figure = Figure((_WIDTH, 4.4))
    grid = figure.subplots(len(RHYTHMS), len(sites), sharex=True, sharey="row", squeeze=False)
    for (row, column), axes in np.ndenumerate(grid):
        site = list(sites)[column]
        _courses(axes, times, changes, (row, sites[site]), percent)
        axes.axvspan(*window, color="#000000", alpha=0.05, linewidth=0)
        axes.axvline(0, color=_GREY, linewidth=0.8)
        _chance(axes, 0)
        axes.set(title=f"{site}, {_rhythm(row)}")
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
def r_squared_maps(maps: Mapping[str, Mapping[str, Sequence[float]]], columns: int = 1) -> Figure:
    """Draw, for each title, each channel's r² at `FREQUENCIES`. All have the same scale."""
    names = list(dict.fromkeys(name for one in maps.values() for name in one))
    names = sorted(sorted(names, key=_off_motor_strip)[:_MOST_ROWS], key=_left_to_right)
    n_rows, unknown = -(-len(maps) // columns), [np.nan] * len(FREQUENCIES)
    figure = Figure((min(_WIDTH, 2.5 + 3 * columns), n_rows * (1.0 + 0.125 * max(6, len(names)))))
    grid = figure.subplots(n_rows, columns, squeeze=False)
    tables = np.array([[one.get(name, unknown) for name in names] for one in maps.values()])
    limit = max(_LEAST_R2, np.nanmax(tables))
    for axes, title, table in zip(grid.flat, maps, tables, strict=False):
        mesh = axes.pcolormesh(FREQUENCIES, range(len(names)), table, vmin=0, vmax=limit)
        axes.set_yticks(range(len(names)), names, fontsize=7)
        axes.set(title=title, xlabel="Frequency (Hz)", xticks=FREQUENCIES[::2])
        axes.invert_yaxis()
    figure.colorbar(mesh, ax=grid, shrink=0.8, label="r²")
    return figure


def _off_motor_strip(name: str) -> float:
    return abs(site.line - LINES.index("C")) if (site := site_of(name)) else np.inf


def _left_to_right(name: str) -> tuple[float, int]:
    return (site.steps, site.line) if (site := site_of(name)) else (np.inf, 0)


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
def selections(made: Sequence[tuple[float, str, int | None]], classes: Sequence[str]) -> Figure:
    """Draw when each class was selected."""
    figure = Figure((_WIDTH, 0.9 + 0.35 * len(classes)))
    axes = figure.subplots()
    for row, (name, colour) in enumerate(zip(classes, cycle(_COLOURS))):
        axes.vlines([time for time, one, _ in made if one == name], row - 0.4, row + 0.4, colour)
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="Time in the recording (s)")
    return figure


@_svg
def control_curve(control: ControlScore, n_commands: int) -> Figure:
    """Draw what each threshold would have carried out, against its false commands."""
    figure = Figure((_WIDTH * 0.75, 3.0))
    axes = figure.subplots()
    thresholds, shares, rates = np.array(control.curve, float).T
    axes.plot(rates, 100 * shares, ".-", color=_COLOURS[0], label="thresholds", clip_on=False)
    right = max(3.0, 1.15 * max(*rates, control.false_per_minute or 0))
    named: list[tuple[float, float]] = []
    for threshold, share, rate in zip(thresholds, shares, rates, strict=True):
        if all(abs(rate - x) > 0.05 * right or abs(share - y) > 0.06 for x, y in named):
            named.append((rate, share))
            where = {"xytext": (5, -10 if share > 0.1 else 4), "textcoords": "offset points"}
            axes.annotate(f"{threshold:g}", (rate, 100 * share), color=_COLOURS[0], **where)  # type: ignore[arg-type]
    own = control.false_per_minute or 0, 100 * (control.carried_out or 0)
    axes.plot(*own, "D", color=_COLOURS[1], label="this session", clip_on=False)
    rates = np.linspace(0, right)
    guessed = [100 * blind_guessing(rate, n_commands) for rate in rates]
    axes.plot(rates, guessed, "--", color=_GREY, linewidth=0.8, label="blind guessing")
    axes.set(xlabel="False commands a minute of rest", ylabel="Carried out (%)")
    axes.set(xlim=(0, right), ylim=(0, 100))
    _legend(figure, axes)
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


@dataclass(frozen=True)
class Panel:
    """Each person's values, step by step. ``level`` is dashed."""

    title: str
    xlabel: str
    curves: Mapping[str, Sequence[float | None]]
    level: float | None = None
    limits: tuple[float, float] | None = None


@_svg
def curves(panels: Sequence[Panel], groups: Mapping[str, str]) -> Figure:
    """Draw a line per person and their mean: by group, if ``groups`` gives the people's."""
    columns = len(panels) if len(panels) < 4 else 2 if len(panels) == 4 else 3
    n_rows = -(-len(panels) // columns)
    figure = Figure((_WIDTH, 0.4 + 2.4 * n_rows))
    people = list(dict.fromkeys(person for panel in panels for person in panel.curves))
    named = sorted(set(groups.values())) or (people if len(people) < _MOST_NAMED else [])
    colours = dict(zip(named, cycle(_COLOURS)))
    means = colours if groups else {"mean": "k"} if len(people) > 1 else {}
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(n_rows, columns, number)
        steps = np.arange(max(map(len, panel.curves.values()))) + 1
        pooled: defaultdict[str, Moments] = defaultdict(Moments)
        marker = "." if len(steps) < 30 else ""
        for person, values in panel.curves.items():
            row = np.array([*values, *[None] * (len(steps) - len(values))], float)
            colour = colours.get(groups.get(person, "") if groups else person, _GREY)
            axes.plot(steps, row, marker=marker, color=colour, lw=0.8, alpha=0.7, clip_on=False)
            pooled[groups.get(person, "") if groups else "mean"].add(row)
        for name in filter(pooled.__contains__, means):
            mean = np.where(pooled[name].counts > 1, pooled[name].mean, np.nan)
            axes.plot(steps, mean, marker=marker, color=means[name], lw=2.2, ms=9)
        if panel.level is not None:
            _chance(axes, panel.level)
        axes.set(title=panel.title, xlabel=panel.xlabel, xlim=(0.7, len(steps) + 0.3))
        axes.set_ylim(panel.limits)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    keys = colours | means
    lines = [Line2D([], [], color=keys[name], lw=2.2 if name in means else 1) for name in keys]
    figure.legend(lines, list(keys), loc="outside upper right", ncols=7)
    return figure


def _courses(
    axes: Axes,
    times: np.ndarray,
    by_class: Mapping[str, Moments],
    index: tuple[int, ...],
    scale: Callable[[np.ndarray], np.ndarray],
) -> None:
    for (name, values), colour in zip(by_class.items(), cycle(_COLOURS)):
        if values.n:
            mean, error = values.mean[index], values.error[index]
            band = scale(mean - error), scale(mean + error)
            axes.plot(times, scale(mean), color=colour, label=f"{name} (n = {values.n})")
            axes.fill_between(times, *band, color=colour, alpha=0.18, linewidth=0)
    axes.margins(x=0)


def _chance(axes: Axes, level: float) -> None:
    axes.axhline(level, color=_GREY, linewidth=0.8, linestyle="--", zorder=0)


def _legend(figure: Figure, axes: Axes) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=7)


def _rhythm(row: int) -> str:
    name, (low, high) = list(RHYTHMS.items())[row]
    return f"{name} {low:g}\N{EN DASH}{high:g} Hz"
