"""Adding sessions to a BIDS data set, where nothing that is already there is replaced."""

import contextlib
import hashlib
import json
import re
import unicodedata
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import mne
import mne_bids

from bci_online import __version__
from bci_online.atomic import draft_folder, write_atomically
from bci_online.eeg.fingerprint import shared_eeg
from bci_online.errors import UserError
from bci_online.files.folder import csv_bytes
from bci_online.report.methods import methods
from bci_online.report.runs import read_runs, write_run
from bci_online.report.sessions import Session
from bci_online.report.study import Study
from bci_online.runtime.replay import ReplayPlan

TASK = "motorimagery"
_OWN_KEY = "BciOnline"  # in each run's sidecar
_DESCRIPTION = "dataset_description.json"
_GROUP = b"group"
_NUMBERED = re.compile(r"ses-([0-9]+)")


class DataSet:
    """A BIDS folder, with the people and the recordings that it already holds."""

    def __init__(self, root: Path) -> None:
        self.root = root
        described = (root / _DESCRIPTION).exists()
        if not described and (root.is_file() or any(root.glob("[!.]*"))):
            raise UserError(f"{root} is neither empty nor a BIDS data set. Give another --bids.")
        # By lower-case label, since some file systems can't tell P01 from p01.
        self._people = {path.name[4:].lower(): path.name[4:] for path in root.glob("sub-*")}
        self._recordings: dict[str, Path] = {}
        self._samples: dict[tuple[str, bool], Path] = {}  # by fingerprint, and whether it was live
        for sidecar in root.glob("sub-*/ses-*/eeg/*_eeg.json"):
            try:
                about = json.loads(sidecar.read_text(encoding="utf-8-sig")).get(_OWN_KEY)
            except ValueError:
                raise UserError(f"{sidecar} is damaged. Mend it, or give another --bids.") from None
            if about:
                self._people[sidecar.parents[2].name[4:].lower()] = about["Participant"]
                self._recordings |= dict.fromkeys(about["Fingerprints"], sidecar.parents[1])
                for text in about.get("Samples", ()):
                    self._samples[text, about["Live"]] = sidecar.parents[1]

    def holder(self, session: Session, study: Study) -> Path | None:
        """Return the folder that has any of a session's EEG."""
        if same := next(filter(None, map(self._recordings.get, sorted(study.keys[session]))), None):
            return same
        held = [
            (text, at) for (text, live), at in self._samples.items() if not (live and session.live)
        ]
        pairs = shared_eeg([*(text for text, _ in held), *study.fingerprints[session]], len(held))
        return next((held[first][1] for first, _ in pairs if first < len(held)), None)

    def add(self, session: Session, plan: ReplayPlan, study: Study) -> tuple[Path, int]:
        """Write a session. Return its folder, and the number of markers that were withheld."""
        subject = self._subject(session.participant)
        folder = _free_folder(self.root / f"sub-{subject}", session.folder.resolve().name)
        self.root.mkdir(parents=True, exist_ok=True)
        # mne-bids rewrites the files that a lab fills in, so it gets a data set of its own.
        with draft_folder(self.root) as scratch:
            draft = scratch / "bids"
            path = mne_bids.BIDSPath(subject, folder.name[4:], TASK, datatype="eeg", root=draft)
            n_withheld = 0
            for number, run in enumerate(read_runs(session, plan, scratch), 1):
                about = _about(session, study)
                write_run(run, session, path.copy().update(run=f"{number:02}"), about)
                n_withheld += run.n_withheld
            if not draft.exists():
                raise UserError("Its recording has no samples.")
            if not (self.root / _DESCRIPTION).exists():
                self._begin(draft)
            folder.parent.mkdir(exist_ok=True)
            (draft / folder.relative_to(self.root)).rename(folder)
        self._list(folder.parent.name, session.settings.group)
        return folder, n_withheld

    def _begin(self, draft: Path) -> None:
        for path in filter(Path.is_file, list(draft.iterdir())):
            path.rename(self.root / path.name)
        mne_bids.make_dataset_description(
            path=self.root,
            name="Motor imagery",
            generated_by=[{"Name": "bci-online", "Version": __version__}],
            overwrite=True,
        )

    def _list(self, person: str, group: str | None) -> None:
        """Add a person and their group to the table of participants. No cell is replaced."""
        table = self.root / "participants.tsv"
        lines = table.read_bytes().rstrip(b"\r\n").splitlines() if table.exists() else []
        if not lines:
            return
        rows = [line.split(b"\t") for line in lines]
        header = rows[0]
        if not (own := next((row for row in rows if row[0] == person.encode()), None)):
            rows.append(own := [person.encode()])
        if group and _GROUP not in header:
            header.append(_GROUP)
            self._describe_groups()
        for row in rows:
            row += [b"n/a"] * (len(header) - len(row))
        if group and own[column := header.index(_GROUP)] in (b"n/a", b""):
            own[column] = csv_bytes([" ".join(group.split())], (), delimiter="\t").rstrip()
        if (changed := [b"\t".join(row) for row in rows]) != lines:
            write_atomically(table, b"\n".join(changed) + b"\n")

    def _describe_groups(self) -> None:
        path = self.root / "participants.json"
        with contextlib.suppress(OSError, ValueError, TypeError):  # the lab may have changed it
            columns = json.loads(path.read_text(encoding="utf-8-sig"))
            ours = {_GROUP.decode(): {"Description": "The participant's group in the study"}}
            write_atomically(path, (json.dumps(ours | columns, indent=4) + "\n").encode())

    def _subject(self, participant: str) -> str:
        """Keep ASCII letters and digits, and add a hash where that would confuse two people."""
        plain = re.sub("[^A-Za-z0-9]", "", unicodedata.normalize("NFKD", participant))
        hashed = f"{plain}x{hashlib.sha256(participant.encode()).hexdigest()[:6]}"
        taken = self._people.get(plain.lower(), participant) != participant
        label = hashed if not plain or taken or hashed.lower() in self._people else plain
        self._people[label.lower()] = participant
        return label


def _free_folder(person: Path, name: str) -> Path:
    """Return the folder with a session's own number, or else the first free one after it."""
    numbered = _NUMBERED.fullmatch(name)
    folders = (person / f"ses-{n:03}" for n in count(int(numbered[1]) if numbered else 1))
    return next(one for one in folders if not one.exists())


def _about(session: Session, study: Study) -> dict[str, Any]:
    return {
        "TaskDescription": methods(session),
        _OWN_KEY: {
            "Participant": session.participant,
            "Group": session.settings.group,
            "Sham": session.settings.sham,
            "Task": session.settings.task_name,
            "Simulated": session.protocol.simulated,
            "ModelTrainedOnThisData": session.protocol.trained_on,
            "ModelSHA256": session.summary["model_hash"],
            "Fingerprints": sorted(study.keys[session]),
            "Samples": study.fingerprints[session],
            "Live": session.live,
        },
    }


def export_study(study: Study, root: Path, say: Callable[[str], None]) -> None:
    """Export each recording once, and say what became of every session."""
    data_set = DataSet(root)
    real = any(not session.protocol.simulated for session in study.sessions)
    repeats = study.repeats(lambda _: None)
    failed = dict(study.unreadable)
    # Numbered sessions go first, so that they keep their numbers.
    for session in sorted(study.sessions, key=lambda one: not _NUMBERED.fullmatch(one.folder.name)):
        name = study.name(session.folder)
        if session in repeats:
            say(f"{name} is left out: it has the EEG of {study.name(repeats[session].folder)}.")
        elif real and session.protocol.simulated:
            say(f"{name} is left out: it is simulated or played. Export it alone if you want it.")
        elif holder := data_set.holder(session, study):
            say(f"{name} is already in {holder}. Delete that folder to export it again.")
        else:
            try:
                with mne.use_log_level("error"):
                    folder, n_withheld = data_set.add(session, session.plan(), study)
            except UserError as error:
                failed[session.folder] = str(error)
            else:
                withheld = f" Markers of free text were left out: {n_withheld}." * bool(n_withheld)
                say(f"{name} is saved as {folder}.{withheld}")
    if failed:
        raise UserError(
            "\n".join(f"{study.name(k)} is not exported. {v}" for k, v in failed.items())
        )
