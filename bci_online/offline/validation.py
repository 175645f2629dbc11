"""``validate``: every decoder in every fold, resumably, on one core or many."""

import hashlib
import inspect
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib

from bci_online.atomic import write_atomically
from bci_online.decoders.choice import decoder_named, short_name
from bci_online.decoders.estimators import DECODERS
from bci_online.decoders.learning import learning_parts
from bci_online.decoders.model import Model
from bci_online.decoders.pipeline import names_a_file
from bci_online.eeg.features import Features
from bci_online.errors import UserError, require_extra
from bci_online.offline.data import Data, SessionTrials, load_data
from bci_online.offline.folds import Decisions, Fold, Split, make_folds, run_fold
from bci_online.offline.results import Result, result_of, write_results
from bci_online.offline.settings import Offline
from bci_online.offline.training import prepare
from bci_online.parallel import forks, side_by_side
from bci_online.runtime.progress import track
from bci_online.runtime.terminal import say
from bci_online.session.settings import Settings
from bci_online.threads import one_thread
from bci_online.versions import code_version, library_versions

_CONNECT_S = 10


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
    offline = Offline.of(settings)
    if settings.learn and (offline.protocol == "within-session" or offline.zero_phase):
        raise UserError("--learn follows a live session: not with within-session or --zero-phase.")
    learn_every = settings.learn_every if settings.learn else None
    # Decoders that need the same epochs share one reading.
    readings: dict[tuple[Features, bool], list[str]] = {}
    for name in offline.decoders:
        features = offline.features(name)
        if learn_every or any("_labeled_" in mode for mode in offline.modes):
            features = features.with_parts(learning_parts(features))
        readings.setdefault((features, decoder_named(name).reads_samples), []).append(name)
    (out / "folds").mkdir(parents=True, exist_ok=True)
    results: list[Result] = []
    with _workers(offline), one_thread():
        for (features, samples), names in readings.items():
            loaded = load_data(data, settings, offline, features, samples)
            results += _run(loaded, names, offline, learn_every, out / "folds")
    record = {
        "data": str(data),
        "classes": loaded.classes,
        "channels": loaded.channels,
        "offline": offline.model_dump(exclude={"jobs", "scheduler"}),
        "features": {
            name: key[0].model_dump() for key, names in readings.items() for name in names
        },
        "learn_every": learn_every,
        "versions": library_versions(),
    }
    write_atomically(out / "settings.json", json.dumps(record, indent=2, default=str).encode())
    write_results(results, offline, loaded.classes, learn_every, out)
    return results


def _run(
    data: Data, names: list[str], offline: Offline, learn_every: int | None, kept: Path
) -> list[Result]:
    stamp, folds = (_fingerprint(data, offline), learn_every), make_folds(data, offline)
    blank = Model("", data.classes, data.channels, data.features, source_channels=data.channels)
    decoders = {
        (name, fold): offline.decoder(name, blank, len(fold.subjects))
        for name in names
        for fold in folds
    }
    code = {name: _code_hash(name) for name in names}

    def path(name: str, fold: Fold, split: Split) -> Path:
        decoder = (name, code[name], decoders[name, fold].get_params())
        key = (stamp, decoder, fold.name, split.session.subject, split.session.name, split.mode)
        return kept / f"{hashlib.sha256(repr(key).encode()).hexdigest()}.json"

    outcomes = {(n, t): _recall(path(n, fold, t)) for n, fold in decoders for t in fold.splits}
    todo = [
        (name, fold, due)
        for name, fold in decoders
        if (due := [split for split in fold.splits if outcomes[name, split] is None])
    ]
    if len(todo) < len(decoders):
        say(f"{len(decoders) - len(todo)} of {len(decoders)} folds are kept from an earlier run.")
    for name in dict.fromkeys(name for name, *_ in todo):
        subjects = {id(one): one for fold in folds for one in fold.subjects.values()}
        prepare(decoder_named(name), blank, list(subjects.values()))
    tasks = [
        (decoders[name, fold], blank, replace(fold, splits=due), learn_every)
        for name, fold, due in todo
    ]
    with _scored(tasks, offline) as finished:
        tracked = track(finished, "Scoring folds", len(todo))
        for fresh, (name, fold, due) in zip(tracked, todo, strict=True):
            for split, outcome in zip(due, fresh, strict=True):
                write_atomically(path(name, fold, split), json.dumps(outcome).encode())
                outcomes[name, split] = outcome
    # Within a session, its stretches' outcomes are joined.
    joined: dict[tuple[str, SessionTrials, str], Decisions] = {}
    for (name, split), part in outcomes.items():
        whole = joined.setdefault((short_name(name), split.session, split.mode), {})
        for column, values in (part or {}).items():
            whole[column] = whole.get(column, []) + values
    return [result_of(*key, outcome, data.classes) for key, outcome in joined.items()]


def _recall(path: Path) -> Decisions | None:
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    return None


def _fingerprint(data: Data, offline: Offline) -> str:
    """Hash all that a fold's outcome depends on: the trials themselves, the code, the libraries."""
    about = (
        data.classes,
        data.channels,
        data.features,
        offline.protocol,
        offline.zero_phase,
        code_version(),
    )
    digest = hashlib.sha256(repr(about).encode())
    for sessions in data.people.values():
        for session in sessions:
            faults = [
                (cut.label, cut.fault, cut.dead, cut.marked_bad, cut.onset_s)
                for cut in session.cuts
            ]
            digest.update(repr((session.subject, session.name, faults)).encode())
            for epoch in (cut.epoch for cut in session.cuts if cut.epoch):
                digest.update(epoch.scatter.tobytes() + repr(epoch.channels).encode())
    return digest.hexdigest()


def _code_hash(name: str) -> str:
    """Hash the file of a decoder. A user's may import others, or draw random numbers unseeded."""
    if not names_a_file(name):
        with suppress(OSError, TypeError):  # written in a notebook, where a change would go unseen
            return hashlib.sha256(Path(inspect.getfile(DECODERS[name])).read_bytes()).hexdigest()
    return uuid.uuid4().hex


@contextmanager
def _scored(tasks: list[Any], offline: Offline) -> Iterator[Iterator[list[Decisions]]]:
    """Run folds on this machine's cores, unless `_workers` has chosen others."""
    if offline.scheduler or offline.jobs:
        parallel = joblib.Parallel(return_as="generator", batch_size=1)
        yield parallel(joblib.delayed(run_fold)(*task) for task in tasks)
    else:
        # Threads would share the random state that a net or a user's pipeline draws from.
        safe = forks() or all(decoder.by_subject for decoder, *_ in tasks)
        with side_by_side(lambda task: run_fold(*task), tasks, None if safe else 1) as outcomes:
            yield outcomes


@contextmanager
def _workers(offline: Offline) -> Iterator[None]:
    """Send joblib's work to local processes, or to a Dask cluster."""
    if offline.scheduler is None:
        with joblib.parallel_config(n_jobs=offline.jobs or 1):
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
