import csv
from pathlib import Path

import pytest
from support import simulate


@pytest.fixture(scope="session")
def people(tmp_path_factory):
    """Three people with two runs each. P0 clenches in the slice, and loses samples later."""
    folder = tmp_path_factory.mktemp("people")
    for person in range(3):
        (folder / f"P{person}").mkdir()
        for run in (2, 10):
            strikes = {2: "clench"} if (person, run) == (0, 2) else None
            raw = simulate(
                15, rate=128.0, n_channels=11, seed=person * 20 + run, strikes=strikes
            ).raw()
            if (person, run) == (0, 10):
                raw.annotations.append(raw.annotations.onset[5] + 1, 0, "BAD boundary")
            raw.save(folder / f"P{person}" / f"run{run}_raw.fif", verbose="error")
    return folder


@pytest.fixture(scope="session")
def quick(tmp_path_factory):
    """The flags for a net that trains in no time."""
    path = tmp_path_factory.mktemp("study") / "quick.toml"
    path.write_text("[offline.net]\nepochs = 2\nbatch_size = 20\n", encoding="utf-8")
    return "--config", path


@pytest.fixture(scope="session")
def succeed(cli):
    def run(*arguments):
        result = cli(*arguments)
        assert result.exit_code == 0, result.output
        return result.output

    return run


@pytest.fixture(scope="session")
def table():
    def read(path):
        with Path(path).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    return read
