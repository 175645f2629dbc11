"""A participant's earlier sessions, as any screen may show them."""

import contextlib
import json
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from bci_online.files.folder import RECORDINGS, SUMMARY
from bci_online.ordering import natural_order
from bci_online.session.settings import ANONYMOUS, Settings


@dataclass(frozen=True)
class Earlier:
    """One session. If it was blinded, its scores count what the participant was shown.

    Attributes
    ----------
    task : str
        ``cues``, ``targets`` or ``self-paced``.
    hits : int or None
        Of the ``n_scored`` trials, where they had outcomes.
    best_points : int or None
        The points of its best block of targets.
    carried_out : float or None
        The share of the prompted intentions, in self-paced control.
    settings : Settings
        Without the arm that an allocation file gave.
    """

    folder: Path
    started: datetime
    task: str
    n_scored: int
    accuracy: float | None
    hits: int | None
    best_points: int | None
    carried_out: float | None
    simulated: bool
    settings: Settings


def earlier_sessions(settings: Settings) -> list[Earlier]:
    """Return the participant's sessions in the data folder, oldest first.

    Today's is among them once it has saved a summary. Anonymous sessions are nobody's history.
    """
    if settings.participant == ANONYMOUS:
        return []
    found = []
    for path in Path(RECORDINGS, f"sub-{settings.participant}").glob(f"ses-*/{SUMMARY}"):
        # One damaged summary must not hide the others. The study's report names it.
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            found.append(_earlier(path.parent, json.loads(path.read_bytes())))
    return sorted(found, key=lambda one: (one.started, natural_order(one.folder.name)))


def _earlier(folder: Path, summary: dict[str, Any]) -> Earlier:
    settings = Settings.model_validate(summary["settings"])
    n_scored, n_correct = int(summary["n_test"]), int(summary["n_correct"])
    outcomes = summary.get("outcomes") or {}
    hits = int(outcomes.get("hit", 0)) if outcomes else None
    if settings.blind:
        settings = settings.without_arm()
        n_scored, n_correct = sum(outcomes.values()), hits or 0
    points = (summary.get("points_by_run") or {}).values() if settings.task == "targets" else ()
    carried_out = (summary.get("control") or {}).get("carried_out")
    return Earlier(
        folder,
        datetime.fromisoformat(summary["started"]).astimezone(),
        settings.task_name,
        n_scored,
        n_correct / n_scored if n_scored and not settings.records_only else None,
        hits,
        max(map(int, points), default=None),
        None if carried_out is None else float(carried_out),
        bool(summary.get("simulated")),
        settings,
    )


def any_blinded(study: Path) -> bool:
    """Whether any of a study's sessions was run with an allocation file."""
    for path in study.glob(f"sub-*/*/{SUMMARY}"):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            if json.loads(path.read_bytes())["settings"]["allocation"]:
                return True
    return False


def known_participants() -> list[str]:
    """Return the IDs that have a session in the data folder."""
    folders = {path.parent for path in Path(RECORDINGS).glob("sub-*/ses-*")}
    ids = {folder.name.removeprefix("sub-") for folder in folders} - {ANONYMOUS}
    return sorted(ids, key=natural_order)


def lookalikes(participant: str) -> list[str]:
    """Return the known IDs that differ from a new one only by case or by leading zeros."""
    known = known_participants()
    if participant in known:
        return []
    return [other for other in known if _plain(other) == _plain(participant)]


def _plain(participant: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", participant.casefold())
