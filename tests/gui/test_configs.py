from pathlib import Path

import pytest

from bci_online.eeg.channels import choose_channels, is_site
from bci_online.files.study import load_settings
from bci_online.session.settings import Settings

CONFIGS = Path(__file__).parents[2] / "configs"


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*.toml")), ids=lambda path: path.stem)
def test_study_files_load_and_only_the_unlabeled_one_is_the_default(path):
    assert (load_settings(path, {}) == Settings()) == (path.stem == "unlabeled")


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("caps/*")), ids=lambda path: path.stem)
def test_caps_name_distinct_sites_that_can_be_decoded(path):
    labels = [entry.split("=")[-1] for entry in load_settings(path, {}).labels]
    assert all(map(is_site, labels))
    assert len(set(labels)) == len(labels)
    assert {"C3", "C4"} <= set(choose_channels(labels))
