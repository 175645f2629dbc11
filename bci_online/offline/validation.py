"""``validate``: every decoder in every fold, resumably, on one core or many."""

import hashlib
import inspect
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.metadata import distributions
from pathlib import Path

import joblib
from rich.progress import track

from bci_online.atomic import write_atomically
from bci_online.decoders.base import Decoder
from bci_online.decoders.estimators import DECODERS
from bci_online.decoders.model import Model
from bci_online.errors import UserError, require_extra
from bci_online.files.study import checked
from bci_online.offline.data import Data, load_data
from bci_online.offline.folds import Fold, Outcome, Split, make_folds, run_fold
from bci_online.offline.results import Result, result_of, write_results
from bci_online.offline.settings import Offline
from bci_online.runtime.terminal import say
from bci_online.session.settings import Settings
from bci_online.threads import one_thread

_CONNECT_S = 10
_LIBRARIES = ("moabb", "numpy", "scikit-learn", "scipy", "torch")


def validate(data: str | Path, settings: Settings, out: Path) -> list[Result]:
    """Score decoders on people or sessions that they were not trained on.

    Parameters
    ----------
    data : str or Path
        A folder with one subfolder per person, or ``moabb:NAME``.
    settings : Settings
        Its ``offline`` table names the decoders, the modes and the protocol.
    out : Path
        The folder for the tables and the plot. Folds that it holds are reused if still valid.

    Returns
    -------
    list of Result
        One per session, decoder and mode: the rows of ``results.csv``.
    """
    offline = checked(Offline, settings.offline)
    offline.check_extras()
    (out / "folds").mkdir(parents=True, exist_ok=True)
    with _workers(offline), one_thread():
        loaded = load_data(data, settings, offline, offline.features)
        folds = make_folds(loaded, offline.protocol, offline.modes)
        results = _run(loaded, folds, offline, out / "folds")
    record = {
        "data": str(data),
        "classes": loaded.classes,
        "channels": loaded.channels,
        "offline": offline.model_dump(exclude={"jobs", "scheduler"}),
        "versions": _versions(),
    }
    write_atomically(out / "settings.json", json.dumps(record, indent=2, default=str).encode())
    write_results(results, offline, loaded.classes, out)
    return results


def _run(data: Data, folds: list[Fold], offline: Offline, kept: Path) -> list[Result]:
    stamp = _fingerprint(data, offline)
    code = {name: _code_hash(DECODERS[name]) for name in offline.decoders}
    decoders = {
        (name, fold): offline.decoder(name, data.channels, data.classes, len(fold.subjects))
        for name in offline.decoders
        for fold in folds
    }

    def path(name: str, fold: Fold, split: Split) -> Path:
        decoder = (name, code[name], decoders[name, fold].get_params())
        key = (stamp, decoder, split.session.subject, split.session.name, split.mode)
        return kept / f"{hashlib.sha256(repr(key).encode()).hexdigest()}.json"

    outcomes = {(n, t): _recall(path(n, fold, t)) for n, fold in decoders for t in fold.splits}
    todo = [
        (name, fold, due)
        for name, fold in decoders
        if (due := [split for split in fold.splits if outcomes[name, split] is None])
    ]
    if len(todo) < len(decoders):
        say(f"{len(decoders) - len(todo)} of {len(decoders)} folds are kept from an earlier run.")
    blank = Model("", data.classes, data.channels, data.features)
    finished = joblib.Parallel(return_as="generator", batch_size=1)(
        joblib.delayed(run_fold)(decoders[name, fold], blank, replace(fold, splits=due))
        for name, fold, due in todo
    )
    for fresh, (name, fold, due) in zip(
        track(finished, "Scoring folds", len(todo)), todo, strict=True
    ):
        for split, outcome in zip(due, fresh, strict=True):
            write_atomically(path(name, fold, split), json.dumps(outcome).encode())
            outcomes[name, split] = outcome
    return [result_of(*key, outcome, data.classes) for key, outcome in outcomes.items() if outcome]


def _recall(path: Path) -> Outcome | None:
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    return None


def _fingerprint(data: Data, offline: Offline) -> str:
    """Hash all that a fold's outcome depends on: the trials themselves, the code, the libraries."""
    about = (data.classes, data.channels, data.features, offline.protocol, _versions())
    digest = hashlib.sha256(repr(about).encode())
    for sessions in data.people.values():
        for session in sessions:
            faults = [(cut.label, cut.fault, cut.dead) for cut in session.cuts]
            digest.update(repr((session.subject, session.name, faults)).encode())
            for epoch in (cut.epoch for cut in session.cuts if cut.epoch):
                digest.update(epoch.scatter.tobytes() + repr(epoch.channels).encode())
    for file in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()


def _code_hash(decoder: type[Decoder]) -> str:
    """Hash the file of a decoder, which may be the user's own."""
    try:
        return hashlib.sha256(Path(inspect.getfile(decoder)).read_bytes()).hexdigest()
    except (OSError, TypeError):
        return uuid.uuid4().hex  # written in a notebook, where a change would go unseen


def _versions() -> dict[str, str]:
    return {name: found.version for name in _LIBRARIES for found in distributions(name=name)}


@contextmanager
def _workers(offline: Offline) -> Iterator[None]:
    """Send joblib's work to local processes, or to a Dask cluster."""
    if offline.scheduler is None:
        with joblib.parallel_config(n_jobs=offline.jobs):
            yield
        return
    require_extra("distributed", "cluster", "--scheduler")
    from distributed import Client

    try:
        client = Client(offline.scheduler, timeout=_CONNECT_S)
    except (OSError, ValueError) as error:
        raise UserError(
            f"No Dask scheduler answers at {offline.scheduler} ({error}). "
            "Start one with `dask scheduler`, or use --jobs for this machine's cores."
        ) from None
    with client, joblib.parallel_config("dask", n_jobs=-1):
        yield
