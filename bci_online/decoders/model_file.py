"""The model file: an uncompressed zip of ``model.json`` and arrays."""

import io
import json
import zipfile
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np
from pydantic import ValidationError

from bci_online.atomic import write_atomically
from bci_online.decoders.model import Model
from bci_online.decoders.model_header import FORMAT_VERSION, Arrays
from bci_online.decoders.model_reading import put_together
from bci_online.decoders.model_writing import take_apart
from bci_online.errors import UserError

MODEL_SUFFIX = ".bcimodel"
STARTERS = ("starter", "starter-sp-mdm", "starter-spd-mani-net")
MAX_BYTES = 256 * 2**20
_MAX_HEADER_BYTES = 8 * 2**20
_MAX_ARRAYS = 512
_HEADER = "model.json"
_TYPES = tuple(map(np.dtype, ("<f8", "<f4", "u1")))
_REMEDY = (
    f"Give a file that `bci-online train` or a calibration wrote, or one of {', '.join(STARTERS)}."
)
_DAMAGE = (
    *(ValueError, TypeError, EOFError, OverflowError, SyntaxError, TokenError),
    *(RuntimeError, IndexError, zipfile.BadZipFile, UserError),
)


def write_model(model: Model, content: BinaryIO) -> None:
    """Write into an empty file. The same model always gives the same bytes."""
    header, arrays = take_apart(model)
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(_entry(_HEADER), json.dumps(header, sort_keys=True))
        for name, array in sorted(arrays.items()):
            with archive.open(_entry(f"{name}.npy"), "w") as file:
                kind = array.dtype if array.dtype in _TYPES else _TYPES[0]
                np.lib.format.write_array(file, np.ascontiguousarray(array, kind), (1, 0))
    if content.tell() > MAX_BYTES:
        raise UserError(f"The model would exceed {MAX_BYTES >> 20} MB. Use fewer --channels.")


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
    write_atomically(Path(path), partial(write_model, model))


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


def load_model(name_or_path: str | Path, named: str | None = None) -> Model:
    """Read and check a model file, or a bundled model by its name.

    ``named`` is the FILE.py:NAME that the user gave, whose types a stored pipeline may use.
    """
    path = model_path(name_or_path)
    if not path.is_file():
        raise UserError(f"There is no model file {path}. {_REMEDY}")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MB")
        if name_or_path in STARTERS:
            return _starter(path)
        return _unpack(path.read_bytes(), named) if named else _without_code(path.read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (OSError, *_DAMAGE) as error:
        cause = str(error)
    raise UserError(f"{path} is not a usable model ({cause[:300]}). {_REMEDY}")


@cache
def _starter(path: Path) -> Model:
    return _unpack(path.read_bytes(), None)


@lru_cache(1)
def _without_code(content: bytes) -> Model:
    """A study's sessions each have a copy of one model, which is checked only once."""
    return _unpack(content, None)


def _unpack(content: bytes, named: str | None) -> Model:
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
    return replace(put_together(header, arrays, named), file=content)


def _read_array(content: bytes) -> np.ndarray:
    """Unlike ``np.load``, allocate by the bytes that are there and not by the declared shape."""
    file = io.BytesIO(content)
    np.lib.format.read_magic(file)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
    if dtype not in _TYPES:
        raise ValueError("an array is not float64, float32 or bytes")
    values = np.frombuffer(file.read(), dtype)
    return values.reshape(shape, order="F" if fortran_order else "C")
