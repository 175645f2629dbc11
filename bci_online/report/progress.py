"""How the people of one protocol changed over their sessions, and how their groups compare."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby
from statistics import fmean
from typing import Any

import numpy as np

from bci_online.report import figures
from bci_online.report.entries import Entry, session_record
from bci_online.report.figures import Panel
from bci_online.report.statistics import Difference, difference, slope

STRETCH = 10  # test trials per point of the curve within a session
_PERCENT = (0.0, 100.0)


@dataclass(frozen=True)
class Quantity:
    """A column of the sessions' table that is followed over time, and how it is shown."""

    column: str
    title: str
    scale: float = 1.0
    digits: int = 1
    level: float | None = None

    @property
    def limits(self) -> tuple[float, float] | None:
        """Shares are drawn on their whole range."""
        return _PERCENT if self.scale == 100 else None


ACCURACY = Quantity("accuracy", "Accuracy (%)", 100)
OF_THE_TASK = (
    Quantity("hit_rate", "Hits, as shown (%)", 100),
    Quantity("time_to_hit_s", "Time to a hit (s)", digits=2),
    Quantity("carried_out", "Carried out (%)", 100),
    Quantity("false_per_minute", "False commands a minute", digits=2),
)
OF_THE_PERSON = (
    Quantity("frozen_accuracy", "First day's model (%)", 100),
    Quantity("distinctiveness", "Distinctiveness", digits=3),
    Quantity("erd_mu", "Mu ERD (%)", level=0),
    Quantity("lateralisation_mu", "Mu lateralisation (points)", level=0),
)
QUANTITIES = (ACCURACY, *OF_THE_TASK, *OF_THE_PERSON)


@dataclass(frozen=True)
class Comparison:
    """Two groups' slopes and means of one quantity. ``sizes`` counts the people with a value."""

    quantity: Quantity
    of: str  # slope or mean
    groups: tuple[str, str]
    sizes: tuple[int, int]
    means: tuple[float, float]
    difference: Difference


class Progress:
    """Takes a protocol's counted sessions, by person and in order.

    Attributes
    ----------
    groups : dict
        Each person's. It is empty unless someone has a group or sham, and lacks those whose
        sessions disagree.
    slopes, means : dict
        By quantity and then by person, on the quantity's own scale. Slopes are per session.
    """

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.people: dict[str, list[Entry]] = {}
        for entry in entries:
            self.people.setdefault(entry.session.participant, []).append(entry)
        grouped = any(one.session.settings.group or one.session.settings.sham for one in entries)
        arms = {person: _group_of(own) for person, own in self.people.items() if grouped}
        self.groups = {person: arm for person, arm in arms.items() if arm}
        self.ungrouped = [person for person, arm in arms.items() if not arm]
        records = {person: list(map(session_record, own)) for person, own in self.people.items()}
        self._curves = {
            one: {person: [row[one.column] for row in rows] for person, rows in records.items()}
            for one in QUANTITIES
        }
        self.slopes, self.means = self._by_person(slope), self._by_person(_mean)

    def _by_person(
        self, summarise: Callable[[list[float | None]], float | None]
    ) -> dict[Quantity, dict[str, float]]:
        """Leave out the people, and the quantities, that have no value."""
        table = {
            one: {
                k: value for k, curve in curves.items() if (value := summarise(curve)) is not None
            }
            for one, curves in self._curves.items()
        }
        return {one: values for one, values in table.items() if values}

    def comparisons(self) -> Iterator[Comparison]:
        """Compare each pair of groups, with the person as the unit."""
        for first, second in combinations(sorted(set(self.groups.values())), 2):
            for quantity in QUANTITIES:
                for of, table in (("slope", self.slopes), ("mean", self.means)):
                    values = table.get(quantity, {}).items()
                    one, other = (
                        [value for person, value in values if self.groups.get(person) == name]
                        for name in (first, second)
                    )
                    if one and other:
                        sizes, means = (len(one), len(other)), (fmean(one), fmean(other))
                        compared = difference(one, other)
                        yield Comparison(quantity, of, (first, second), sizes, means, compared)

    def n_sham(self, person: str) -> int:
        """Return how many of a person's sessions had sham feedback."""
        return sum(entry.session.settings.sham for entry in self.people[person])

    def records(self) -> Iterator[dict[str, Any]]:
        """Yield each person's row."""
        for person, own in self.people.items():
            protocol = own[0].session.protocol
            yield {
                "participant": person,
                "protocol": own[0].protocol,
                "simulated": protocol.simulated,
                "trained_on_this_data": protocol.trained_on,
                "group": self.groups.get(person),
                "n_sessions": len(own),
                "n_sham": self.n_sham(person),
                **{
                    f"{one.column}_{of}": table.get(one, {}).get(person)
                    for one in QUANTITIES
                    for of, table in (("mean", self.means), ("slope", self.slopes))
                },
            }

    def accuracy_figure(self, chance: float) -> str | None:
        """Draw accuracy over sessions, over their blocks, and within a session."""
        if ACCURACY not in self.means:
            return None
        by_session = self._curves[ACCURACY]
        by_block = {person: _by_block(own) for person, own in self.people.items()}
        steps: dict[str, Mapping[str, Sequence[float | None]]] = {"Session": by_session}
        if by_block != by_session:
            steps["Block, over all sessions"] = by_block
        steps[f"Each {STRETCH} test trials of a session"] = {
            person: _within_sessions(own) for person, own in self.people.items()
        }
        panels = [
            Panel(ACCURACY.title, xlabel, _scaled(curves, 100), 100 * chance, _PERCENT)
            for xlabel, curves in steps.items()
            if max(map(len, curves.values())) > 1
        ]
        return figures.curves(panels, self.groups) if panels else None

    def figure(self, quantities: Sequence[Quantity]) -> str | None:
        """Draw those of some quantities that are known, if anyone came back."""
        panels = [
            Panel(
                one.title, "Session", _scaled(self._curves[one], one.scale), one.level, one.limits
            )
            for one in quantities
            if one in self.means
        ]
        over_time = max(map(len, self.people.values())) > 1
        return figures.curves(panels, self.groups) if panels and over_time else None

    def r_squared_figure(self) -> str | None:
        """Draw each group's mean map of the people's first sessions, and of their last."""
        chosen: dict[str, list[Entry]] = {}
        for name in sorted(set(self.groups.values())) or [""]:
            people = [own for one, own in self.people.items() if self.groups.get(one, "") == name]
            people = [[entry for entry in own if entry.measures.r_squared] for own in people]
            # The same people are in both maps, if there are any who came back.
            people = [own for own in people if len(own) > 1] or list(filter(None, people))
            ends = {"first": 0, "last": -1} if people and len(people[0]) > 1 else {"only": 0}
            for end, place in ends.items() if people else ():
                title = f"{name}{': ' * bool(name)}{end} session (n = {len(people)})"
                chosen[title] = [own[place] for own in people]
        maps = {title: _mean_map(entries) for title, entries in chosen.items()}
        return figures.r_squared_maps(maps, min(2, len(maps))) if maps else None


def _group_of(entries: Sequence[Entry]) -> str | None:
    """A named group may have days with and without sham. Without a name, sham makes the group."""
    settings = [entry.session.settings for entry in entries]
    names = {one.group for one in settings if one.group}
    names = names or {"sham" if one.sham else "no group" for one in settings}
    return names.pop() if len(names) == 1 else None


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _scaled(
    curves: Mapping[str, Sequence[float | None]], scale: float
) -> dict[str, list[float | None]]:
    return {person: [one and one * scale for one in curve] for person, curve in curves.items()}


def _by_block(entries: Sequence[Entry]) -> list[float]:
    tests = ((one.name, trial) for one in entries for trial in one.session.trials)
    blocks = groupby((one for one in tests if one[1].phase == "test"), lambda x: (x[0], x[1].run))
    return [fmean(trial.prediction == trial.label for _, trial in block) for _, block in blocks]


def _within_sessions(entries: Sequence[Entry]) -> list[float]:
    """Return the accuracy of each whole stretch, over the sessions that reached it."""
    stretches: defaultdict[int, list[bool]] = defaultdict(list)
    for entry in entries:
        hits = [one.prediction == one.label for one in entry.session.trials if one.phase == "test"]
        for number in range(len(hits) // STRETCH):
            stretches[number] += hits[number * STRETCH : (number + 1) * STRETCH]
    return list(map(fmean, stretches.values()))


def _mean_map(entries: Sequence[Entry]) -> dict[str, list[float]]:
    """Average the channels that most of the sessions have, or else all."""
    rows = defaultdict(list)
    for entry in entries:
        for name, values in entry.measures.r_squared.items():
            rows[name].append(values)
    common = [name for name, values in rows.items() if len(values) > len(entries) / 2]
    return {name: np.mean(rows[name], axis=0).tolist() for name in common or rows}
