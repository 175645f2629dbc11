"""The model file: an uncompressed zip of ``model.json`` and float64 arrays. It never runs code."""

import io
import json
import zipfile
from dataclasses import asdict, fields, replace
from pathlib import Path
from tokenize import TokenError
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bci_online.atomic import write_atomically
from bci_online.decoders import format_1
from bci_online.decoders.members import Linear, Member, NearestMean
from bci_online.decoders.model import Model, Target
from bci_online.decoders.potato import Potato
from bci_online.decoders.recipe import Mirror
from bci_online.decoders.source import Source
from bci_online.eeg.features import Features
from bci_online.eeg.header import MAX_CHANNELS
from bci_online.errors import UserError

MODEL_SUFFIX = ".bcimodel"
STARTERS = ("starter", "starter-spd-mani-net")
MAX_BYTES = 256 * 2**20
_MAX_HEADER_BYTES = 8 * 2**20
_MAX_ARRAYS = 512
_HEADER = "model.json"
_REMEDY = (
    f"Give a file that `bci-online train` or a calibration wrote, or one of {', '.join(STARTERS)}."
)
_DAMAGE = (
    *(ValueError, TypeError, EOFError, OverflowError, SyntaxError, TokenError),
    *(RuntimeError, zipfile.BadZipFile, UserError),
)
FORMAT_VERSION = 2
MAX_CLASSES = 32
MAX_PEOPLE = 2000
MAX_TRIALS = 10_000
_LARGEST = 1e40
_WORST_CONDITION = 1e12
_SIDES = {False: "unaligned", True: "aligned"}

Arrays = dict[str, np.ndarray]
Name = Annotated[str, Field(min_length=1, max_length=200)]


def model_bytes(model: Model) -> bytes:
    """Return a model's file. The same model always gives the same bytes."""
    header, arrays = take_apart(model)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(_entry(_HEADER), json.dumps(header, sort_keys=True))
        for name, array in sorted(arrays.items()):
            with archive.open(_entry(f"{name}.npy"), "w") as file:
                np.lib.format.write_array(file, np.ascontiguousarray(array, "<f8"), (1, 0))
    return content.getvalue()


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)  # dated 1980
    entry.create_system = 3  # the default depends on the platform
    return entry


def save_model(model: Model, path: str | Path) -> None:
    """Write a model's file, atomically.

    Parameters
    ----------
    model : Model
        Such as `offline.training.train` returns.
    path : str or Path
        Exactly where it goes. No suffix is added.
    """
    content = model_bytes(model)
    if len(content) > MAX_BYTES:
        raise UserError(f"The model would exceed {MAX_BYTES >> 20} MB. Use fewer --channels.")
    write_atomically(Path(path), content)


def model_path(name_or_path: str | Path) -> Path:
    """Return where a bundled model lies, and any other name as a path."""
    if name_or_path in STARTERS:
        return Path(__file__).parent / "starters" / f"{name_or_path}{MODEL_SUFFIX}"
    return Path(name_or_path).expanduser()


def is_model_file(path: str | Path) -> bool:
    """Whether a file starts as a model does, whatever its name and however damaged the rest."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        start = file.read(64)
    return start.startswith(b"PK") and _HEADER.encode() in start


def load_model(name_or_path: str | Path) -> Model:
    """Read and check a model file, or a bundled model by its name."""
    path = model_path(name_or_path)
    if not path.is_file():
        raise UserError(f"There is no model file {path}. {_REMEDY}")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MB")
        return _unpack(path.read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (OSError, *_DAMAGE) as error:
        cause = str(error)
    raise UserError(f"{path} is not a usable model ({cause[:300]}). {_REMEDY}")


def _unpack(content: bytes) -> Model:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        if _HEADER not in archive.namelist() or len(members) > _MAX_ARRAYS:
            raise ValueError("it is some other zip file")
        # Then nothing that is read can be larger than the file, whatever its headers claim.
        if any(member.compress_type != zipfile.ZIP_STORED for member in members):
            raise ValueError("it is compressed")
        if sum(max(member.file_size, member.compress_size) for member in members) > len(content):
            raise ValueError("it claims more content than it has")
        if archive.getinfo(_HEADER).file_size > _MAX_HEADER_BYTES:
            raise ValueError(f"{_HEADER} is larger than {_MAX_HEADER_BYTES >> 20} MB")
        header = json.loads(archive.read(_HEADER))
        if isinstance(header, dict) and header.get("version") not in (1, FORMAT_VERSION):
            raise ValueError(
                f"its format version is {header.get('version')}, and this program reads up to "
                f"{FORMAT_VERSION}: update bci-online, or train the model again"
            )
        arrays: Arrays = {
            name.removesuffix(".npy"): _read_array(archive.read(name))
            for name in archive.namelist()
            if name != _HEADER
        }
    return replace(put_together(header, arrays), file=content)


def _read_array(content: bytes) -> np.ndarray:
    """Unlike ``np.load``, allocate by the bytes that are there and not by the declared shape."""
    file = io.BytesIO(content)
    np.lib.format.read_magic(file)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
    if dtype != np.dtype("<f8"):
        raise ValueError("an array is not float64")
    values = np.frombuffer(file.read(), dtype)
    return values.reshape(shape, order="F" if fortran_order else "C")


class Origin(BaseModel):
    """The parts of a model's origin that the program reads."""

    model_config = ConfigDict(extra="allow")

    people: list[str] = []
    files: list[str] = []
    credit: str = ""


class MemberEntry(BaseModel):
    """A member's values that are no arrays."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    segment: int = Field(ge=0)
    weight: float
    floor: float = Field(default=0, ge=0)


class Header(BaseModel):
    """The content of ``model.json``."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    version: Literal[1, 2]
    decoder: Name
    classes: tuple[Name, ...] = Field(min_length=2, max_length=MAX_CLASSES)
    channels: tuple[Name, ...] = Field(max_length=MAX_CHANNELS)
    source_channels: tuple[Name, ...] = Field(max_length=MAX_CHANNELS)
    features: Features
    origin: Origin
    participant: str = Field(default="", max_length=200)
    mirror: Mirror | None = None
    components: int | None = Field(default=None, ge=1)
    pull: float | None = Field(default=None, ge=0, le=1)
    members: tuple[MemberEntry, ...] = ()


def take_apart(model: Model) -> tuple[dict[str, Any], Arrays]:
    """Return what the file holds."""
    header = {
        "version": FORMAT_VERSION,
        "decoder": model.decoder,
        "classes": model.classes,
        "channels": model.channels,
        "source_channels": model.source_channels,
        "features": model.features.model_dump(),
        "origin": model.origin,
        "participant": model.participant,
    }
    arrays: Arrays = {}
    if source := model.source:
        header["mirror"] = source.mirror and asdict(source.mirror)
        header |= {"components": source.components, "pull": source.pull}
        rows, columns = np.triu_indices(len(model.source_channels))
        arrays["means"] = source.means[..., rows, columns]
        arrays["class_means"] = source.class_means[..., rows, columns]
        arrays["counts"] = source.counts
        for aligned, slopes in source.slopes.items():
            arrays[f"{_SIDES[aligned]}_slopes"] = slopes
        for aligned, member in source.trained.items():
            arrays |= _member_arrays(member, _SIDES[aligned])
    if target := model.target:
        arrays |= {"slice": target.trials, "recentering": target.recentering}
        if target.labels is not None:
            arrays["slice_labels"] = target.labels
        if target.potato:
            arrays |= {"potato": target.potato.whiteners, "potato_radii": target.potato.radii}
        header["members"] = [
            {one.name: getattr(member, one.name) for one in fields(member) if one.kw_only}
            for member in model.members
        ]
        for number, member in enumerate(model.members):
            arrays |= _member_arrays(member, f"member{number}")
    return header, arrays


def _member_arrays(member: Member, prefix: str) -> Arrays:
    if type(member) not in (Linear, NearestMean):
        raise UserError(
            f"A {type(member).__name__} can't be saved: a model file holds arrays and no code, so "
            "it would not decide the same when loaded. Return a plain Linear or NearestMean."
        )
    return {f"{prefix}_{name}": array for name, array in member.arrays().items()}


def put_together(content: Any, arrays: Arrays) -> Model:
    """Build a model, or raise a ValueError that says what is wrong."""
    header = Header.model_validate(content)
    for names in (header.classes, header.channels, header.source_channels):
        _require(len(set(names)) == len(names), "a class or a channel is named twice")
    source = _source(header, arrays) if header.source_channels else None
    model = Model(
        header.decoder,
        header.classes,
        header.channels,
        header.features,
        content["origin"],
        source,
        header.source_channels,
        participant=header.participant,
    )
    if source or "slice" in arrays:
        _require(model.in_order(model.channels) == model.channels, "its channels are out of order")
    if "slice" not in arrays:
        return model
    size, n_segments = len(header.channels), len(header.features.segments)
    matrices = _positive(_array(arrays, "slice", None, n_segments, size, size))
    _require(2 <= len(matrices) <= MAX_TRIALS, f"a slice has 2 to {MAX_TRIALS} trials")
    labels = None
    if "slice_labels" in arrays or source is None:
        labels = _array(arrays, "slice_labels", len(matrices))
        _require(np.isin(labels, range(len(header.classes))).all(), "a label is not a class")
        labels = labels.astype(int)
    if header.version == 1:
        return format_1.refitted(model, matrices, labels)
    recentering = _positive(_array(arrays, "recentering", n_segments, size, size))
    potato = None
    if (n_bands := len(header.features.bands)) > 1:
        whiteners = _invertible(_array(arrays, "potato", n_bands, size, size))
        potato = Potato(whiteners, _array(arrays, "potato_radii", n_bands))
    segments = [entry.segment for entry in header.members]
    _require(max(segments, default=n_segments) < n_segments, "its members lack their segments")
    members = tuple(
        replace(
            _member(arrays, f"member{number}", size, len(header.classes)),
            **entry.model_dump(exclude_unset=True),
        )
        for number, entry in enumerate(header.members)
    )
    return replace(model, target=Target(matrices, labels, recentering, potato), members=members)


def _source(header: Header, arrays: Arrays) -> Source:
    size, n_classes = len(header.source_channels), len(header.classes)
    counts = _array(arrays, "counts", None, n_classes)
    _require(len(counts) <= MAX_PEOPLE, f"it holds more than {MAX_PEOPLE} people")
    _require((counts >= 0).all() and counts.any(0).all(), "a class has no trials")
    means = _from_triangles(arrays, "means", (len(counts),), size)
    class_means = _from_triangles(arrays, "class_means", counts.shape, size)
    if mirror := header.mirror:
        for order, length in ((mirror.channels, size), (mirror.classes, n_classes)):
            _require(sorted(order) == list(range(length)), "its mirror is no permutation")
    slopes = {key: _array(arrays, f"{side}_slopes", None, 2) for key, side in _SIDES.items()}
    _require(all((table > 0).all() for table in slopes.values()), "a slope is not positive")
    trained = {}
    if header.decoder != "sp-mdm":
        trained = {key: _member(arrays, side, size, n_classes) for key, side in _SIDES.items()}
    _require(bool(trained) or header.pull is None, "SP-MDM takes no pull")
    return Source(
        means, class_means, counts, mirror, header.components, header.pull, trained, slopes
    )


def _member(arrays: Arrays, prefix: str, size: int, n_classes: int) -> Member:
    projection = _array(arrays, f"{prefix}_projection", size, None)
    inner = projection.shape[1]
    _require(inner <= size, "a projection has more outputs than inputs")
    _invertible(projection)
    if f"{prefix}_weights" in arrays:
        weights = _array(arrays, f"{prefix}_weights", n_classes, inner, inner)
        return Linear(projection, weights, _array(arrays, f"{prefix}_bias", n_classes))
    shrinkage = _array(arrays, f"{prefix}_shrinkage", size, size)
    spectrum = np.linalg.eigvalsh(shrinkage + shrinkage.T)
    _require(spectrum[0] >= -spectrum[-1] / _WORST_CONDITION, "its shrinkage is negative")
    means = _positive(_array(arrays, f"{prefix}_means", None, inner, inner))
    shares = _array(arrays, f"{prefix}_shares", len(means), n_classes)
    return NearestMean(projection, shrinkage, means, shares)


def _array(arrays: Arrays, name: str, *shape: int | None) -> np.ndarray:
    """Return a finite array of this shape, in which None stands for any length but zero."""
    _require(name in arrays, f"{name} is missing")
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    _require(fits and array.size > 0, f"{name} has the wrong shape, {array.shape}")
    _require((np.abs(array) < _LARGEST).all(), f"{name} holds values that are huge or not finite")
    return array


def _from_triangles(arrays: Arrays, name: str, stack: tuple[int, ...], size: int) -> np.ndarray:
    rows, columns = np.triu_indices(size)
    triangles = _array(arrays, name, *stack, len(rows))
    matrices = np.empty((*stack, size, size))
    matrices[..., rows, columns] = matrices[..., columns, rows] = triangles
    return _positive(matrices)


def _positive(matrices: np.ndarray) -> np.ndarray:
    spectra = np.linalg.eigvalsh(matrices)
    floor = np.maximum(spectra[..., -1] / _WORST_CONDITION, 1 / _LARGEST)
    symmetric = np.abs(matrices - matrices.mT).max((-2, -1)) <= 1e-9 * spectra[..., -1]
    _require((symmetric & (spectra[..., 0] > floor)).all(), "a matrix is not positive definite")
    return matrices


def _invertible(projections: np.ndarray) -> np.ndarray:
    _positive(projections.mT @ projections)
    return projections


def _require(condition: bool | np.bool, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
