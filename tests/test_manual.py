import re
import shlex
from pathlib import Path

import pytest
from support import record_session, simulate, summary

from bci_online.session.settings import Section, Settings
from bci_online.simulation.simulator import SimulatedAmplifier

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BRISK = """
calibration_trials = 2
timing = { baseline = 0, cross = 0, feedback = 0, rest = [0, 0], trials_per_class = 1 }
"""


def test_the_readmes_commands_run(cli):
    """The demo has a test of its own, and CI runs make and the installs."""
    for seed in (1, 2, 3):
        record_session(simulate(20, rate=125, seed=seed, trial_s=3.5), participant=seed)
    Path("brisk.toml").write_text(BRISK)
    lines = re.findall(r"^bci-online (?!demo)(.*)", PAGES[0].read_text(encoding="utf-8"), re.M)
    assert len(lines) >= 7
    for words in map(shlex.split, lines):
        if words[0] == "run":
            with SimulatedAmplifier(n_channels=8):
                result = cli(*words, "--headless", "--config", "brisk.toml")
        else:
            result = cli(*words)
        assert result.exit_code == 0, result.output
    assert summary("recordings/sub-P01/replay-001")["n_test"] == 2
    made = ("recordings/report.html", "bids/participants.tsv", "lab.bcimodel")
    assert all(Path(name).exists() for name in made)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    tables = [one for _, one in Settings() if isinstance(one, Section)]
    for table in (Settings(), *tables):
        assert [
            key for key, _ in table if f"`{key}`" not in page and f"`[{key}]`" not in page
        ] == []
