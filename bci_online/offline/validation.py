"""``validate``: every decoder in every fold, resumably, on one core or many."""

import hashlib
import inspect
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import distributions
from pathlib import Path

import joblib
from threadpoolctl import threadpool_limits

from bci_online.atomic import write_atomically
from bci_online.decoders.base import Decoder
from bci_online.decoders.estimators import DECODERS
from bci_online.errors import UserError, require_extra
from bci_online.files.study import checked
from bci_online.host.terminal import say
from bci_online.offline.data import Data, load_data
from bci_online.offline.progress import tracked
from bci_online.offline.results import Result, result_of, write_results
from bci_online.offline.scoring import Fold, Outcome, Target, run_fold
from bci_online.offline.settings import Offline
from bci_online.session.settings import Settings

_CONNECT_S = 10
_LIBRARIES = ("moabb", "numpy", "scikit-learn", "scipy", "torch")


def validate(data: str | Path, settings: Settings, out: Path) -> list[Result]:
    """Score the decoders and modes of ``settings.offline``, and write the results into ``out``."""
    offline = checked(Offline, settings.offline)
    require_extra("moabb", "offline", "validate")
    offline.check_extras()
    (out / "folds").mkdir(parents=True, exist_ok=True)
    with _workers(offline), threadpool_limits(1):
        loaded = load_data(data, settings, offline)
        from bci_online.offline.folds import make_folds  # MOABB is slow to import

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
        (name, fold): offline.decoder(name, data.channels, data.classes, len(fold.persons))
        for name in offline.decoders
        for fold in folds
    }

    def path(name: str, fold: Fold, target: Target) -> Path:
        decoder = (name, code[name], decoders[name, fold].get_params())
        key = (stamp, decoder, target.session.subject, target.session.name, target.mode)
        return kept / f"{hashlib.sha256(repr(key).encode()).hexdigest()}.json"

    outcomes = {(n, t): _recall(path(n, fold, t)) for n, fold in decoders for t in fold.targets}
    todo = [
        (name, fold, due)
        for name, fold in decoders
        if (due := [target for target in fold.targets if outcomes[name, target] is None])
    ]
    if len(todo) < len(decoders):
        say(f"{len(decoders) - len(todo)} of {len(decoders)} folds are kept from an earlier run.")
    finished = joblib.Parallel(return_as="generator_unordered", batch_size=1)(
        joblib.delayed(_numbered)(
            number, decoders[name, fold], replace(fold, targets=due), not offline.zero_phase
        )
        for number, (name, fold, due) in enumerate(todo)
    )
    for number, fresh in tracked(finished, "Scoring folds", len(todo)):
        name, fold, due = todo[number]
        for target, outcome in zip(due, fresh, strict=True):
            write_atomically(path(name, fold, target), json.dumps(outcome).encode())
            outcomes[name, target] = outcome
    return [result_of(*key, outcome) for key, outcome in outcomes.items() if outcome]


def _numbered(number: int, decoder: Decoder, fold: Fold, potato: bool) -> tuple[int, list[Outcome]]:
    return number, run_fold(decoder, fold, potato)


def _recall(path: Path) -> Outcome | None:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def _fingerprint(data: Data, offline: Offline) -> str:
    """Hash all that a fold's outcome depends on: the trials themselves, the code, the libraries."""
    about = (data.classes, data.channels, offline.protocol, offline.zero_phase, _versions())
    digest = hashlib.sha256(repr(about).encode())
    for sessions in data.people.values():
        for session in sessions:
            faults = [(cut.fault, cut.dead) for cut in session.cuts]
            digest.update(repr((session.subject, session.name, faults)).encode())
            digest.update(session.matrices.tobytes() + session.labels.tobytes())
    for file in sorted(Path(__file__).parents[1].glob("*/*.py")):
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
