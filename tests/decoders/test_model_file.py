import io
import json
import struct
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import model_bytes
from world import calibrate

from bci_online.decoders.description import described
from bci_online.decoders.members import Linear
from bci_online.decoders.model import Model
from bci_online.decoders.model_file import (
    MAX_BYTES,
    STARTERS,
    is_model_file,
    load_model,
    model_path,
    save_model,
)
from bci_online.errors import UserError


@pytest.fixture(scope="module")
def content(world, models):
    return model_bytes(calibrate(models["mdm"], world.channels, *world.epochs(9, n=8)).model)


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile("model", "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return Path("model")


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def refusal(path):
    with pytest.raises(UserError, match="bci-online train") as error:
        load_model(path)
    return str(error.value)


def test_sources_and_calibrations_come_back_bit_for_bit(world, models, name):
    source, (epochs, labels) = models[name], world.epochs(9)
    blank = Model("none", source.classes, source.channels)
    for model in (
        source,
        calibrate(source, source.channels[: 4 if name == "sp-mdm" else 6], epochs[:12]).model,
        calibrate(source, source.channels, epochs[:12], labels[:12]).model,
        calibrate(blank, source.channels, epochs[:12], labels[:12]).model,
    ):
        save_model(model, "exactly.this")
        loaded = load_model("exactly.this")
        assert model_bytes(loaded) == model_bytes(model)
        assert described(loaded) == described(model)
        for epoch in epochs[12:20]:
            assert_array_equal(*(one.predict(epoch).probabilities for one in (loaded, model)))


@pytest.mark.parametrize("starter", STARTERS)
def test_the_starters_are_small_and_credited(starter):
    model = load_model(starter)
    assert model_path(starter).stat().st_size < 10_000_000
    assert is_model_file(model_path(starter))
    assert "Schalk" in dict(described(model))["Credit"]
    assert model.trained_on(model.origin["files"][0])
    assert not model.trained_on("0" * 64)


@pytest.mark.parametrize(
    ("member", "change", "cause"),
    [
        ("means", lambda a: a * np.nan, "not finite"),
        ("class_means", lambda a: -a, "positive definite"),
        ("class_means", lambda a: a[:, :, 1:], "wrong shape"),
        ("aligned_means", np.triu, "positive definite"),
        ("aligned_projection", np.zeros_like, "positive definite"),
        ("aligned_shrinkage", lambda a: a - np.eye(6), "negative"),
        ("aligned_slopes", lambda a: -a, "slope"),
        ("slice", lambda a: a * 1e200, "huge"),
        ("slice_labels", lambda a: a + 1, "not a class"),
        ("recentering", lambda a: -a, "positive definite"),
        ("own1_weights", lambda a: a[1:], "wrong shape"),
        ("potato", np.zeros_like, "positive definite"),
        ("counts", lambda a: a.astype(object), "float64"),
    ],
)
def test_bad_arrays_are_refused(content, member, change, cause):
    files = members(content)
    files[f"{member}.npy"] = npy(change(np.load(io.BytesIO(files[f"{member}.npy"]))))
    assert cause in refusal(zipped(files))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 3}, "update bci-online"),
        ({"classes": ["left", "left"]}, "twice"),
        ({"source_channels": [f"E{k}" for k in range(2000)]}, "1024"),
        ({"channels": ["C3", "Oz"]}, "Oz"),
        ({"features": {"window": [0, 1e9]}}, "window"),
        ({"mirror": {"channels": [0, 1], "classes": [1, 0]}}, "mirror"),
        ({"members": [{"segment": 20, "weight": 1}]}, "segments"),
        ({"origin": {"files": 3}}, "origin.files"),
    ],
)
def test_bad_headers_are_refused(content, change, cause):
    files = members(content)
    files["model.json"] = json.dumps(json.loads(files["model.json"]) | change)
    assert cause in refusal(zipped(files))


def test_a_pickle_is_never_run(content):
    class Payload:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    refusal(zipped(members(content) | {"means.npy": npy(np.array([Payload()]))}))
    assert not Path("ran").exists()


def test_sizes_are_not_believed(content):
    files = members(content)
    assert "compressed" in refusal(zipped(files | {"x": bytes(10**7)}, zipfile.ZIP_DEFLATED))
    huge = files["counts.npy"].replace(b"(4, 2), }" + b" " * 12, b"(4000000000000, 2), }")
    assert "shape" in refusal(zipped(files | {"counts.npy": huge}))

    lying = bytearray(content)
    struct.pack_into("<II", lying, content.index(b"PK\x01\x02") + 20, 2**31, 2**31)
    Path("model").write_bytes(lying)
    assert "claims more" in refusal("model")
    with Path("model").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    assert "larger than" in refusal("model")


def test_damage_anywhere_gives_a_message_or_the_same_model(content):
    random, directory = np.random.default_rng(0), content.index(b"PK\x01\x02")
    for position in [*random.integers(0, len(content), 40), *range(directory, len(content), 7)]:
        flipped = bytearray(content)
        flipped[position] ^= 1 << random.integers(8)
        for damaged in (flipped, content[:position]):
            Path("model").write_bytes(damaged)
            try:
                loaded = load_model("model")
            except UserError:
                continue
            assert model_bytes(loaded) == content


def test_other_files_are_not_models():
    np.savez("arrays.npz", x=np.eye(2))
    Path("notes.txt").write_text("left, right", encoding="utf-8")
    for path in ("arrays.npz", "notes.txt", "absent", "."):
        assert not is_model_file(path)
        assert path in refusal(path)


def test_loading_a_calibration_fits_nothing(content, monkeypatch):
    Path("model").write_bytes(content)
    load_model(model_path("starter-spd-mani-net"))  # so that this one is read afresh
    monkeypatch.delattr(Model, "calibrate")
    assert model_bytes(load_model("model")) == content


def test_a_file_is_known_again_by_its_bytes_alone(content):
    Path("model").write_bytes(content)
    Path("copy").write_bytes(content)
    model = load_model("model")
    assert load_model("copy") is model
    save_model(replace(model, participant="P2"), "model")
    assert load_model("model").participant == "P2"


def test_a_member_with_code_of_its_own_is_not_saved_as_a_plain_one(models):
    class Squashed(Linear):
        def scores(self, matrices):
            return np.tanh(super().scores(matrices))

    model = models["tangent"]
    trained = {side: Squashed(**one.arrays()) for side, one in model.source.trained.items()}
    with pytest.raises(UserError, match="Squashed can't be saved"):
        save_model(replace(model, source=replace(model.source, trained=trained)), "model")
    assert not Path("model").exists()
