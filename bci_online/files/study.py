"""Study files and flags, merged into settings."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import tomli_w
from pydantic import BaseModel, ValidationError

from bci_online.atomic import write_atomically
from bci_online.errors import UserError
from bci_online.files.caps import cap_file
from bci_online.session.settings import Settings

_MAX_BYTES = 1_000_000
Checked = TypeVar("Checked", bound=BaseModel)
Config = Path | Iterable[Path] | None


def load_settings(config: Config, flags: Mapping[str, Any]) -> Settings:
    """Return the settings of the study files, in order, overridden by the flags that were given."""
    return checked(Settings, given_settings(config, flags))


def given_settings(config: Config, flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return only what the user has set, unchecked, as one table."""
    table: dict[str, Any] = {}
    for path in [config] if isinstance(config, Path) else config or ():
        table = merged(table, _with_cap(read_study(path)))
    given = {key: value for key, value in flags.items() if value not in (None, ())}
    return merged(table, _with_cap(given))


def cap_labels(cap: str) -> tuple[str, ...]:
    """Return the channels' names in a bundled cap, or in a cap file."""
    table = read_study(cap_file(cap))
    if "labels" not in table and "cap" in table:
        table = read_study(cap_file(table["cap"]))
    if not (labels := checked(Settings, table).labels):
        raise UserError(f'{cap} names no channels. Add a line such as labels = ["C3", "C4"].')
    return labels


def _with_cap(table: dict[str, Any]) -> dict[str, Any]:
    """Let a cap stand for its labels, so that a recording needs no cap file to be replayed."""
    if table.get("cap") and not table.get("labels"):
        return table | {"labels": cap_labels(str(table["cap"]))}
    return table


def merged(table: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Lay ``changes`` over ``table``, key by key within sub-tables. Events are replaced whole."""
    result = dict(table)
    for key, value in changes.items():
        nested = key != "events" and isinstance(value, dict) and isinstance(table.get(key), dict)
        result[key] = merged(table[key], value) if nested else value
    return result


def read_study(path: Path) -> dict[str, Any]:
    """Read and check a study or cap file. A model's path is taken from the file's own folder."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise UserError(f"{path} is over 1 MB, so it is not a study file. See configs/.")
        text = path.read_text(encoding="utf-8-sig").replace("\N{NO-BREAK SPACE}", " ")
        table = tomllib.loads(text)
    except OSError as error:
        raise UserError(f"{path} can't be read: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it again with UTF-8 encoding.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        line = f" in {text.split(chr(10))[int(place[1]) - 1][:80]!r}" if place else ""
        raise UserError(
            f"{path} is not valid TOML: {error}{line}. Put text in straight quotes, write decimals "
            "with a point, and write Windows paths with / or in single quotes."
        ) from None
    if not text.strip():
        raise UserError(f"{path} is empty. Save it again, or leave it out.")
    model = checked(Settings, table, path).model
    if "model" in table and (path.parent / model).is_file():
        table["model"] = str(path.parent / model)
    for key in table.keys() & {"allocation", "cap"}:
        beside = path.parent / str(table[key])
        table[key] = str(beside if beside.is_file() else table[key])
    if (path.parent / table.get("decoder", "").rpartition(":")[0]).is_file():
        table["decoder"] = str(path.parent / table["decoder"])
    return table


def write_study(settings: Settings, path: Path) -> None:
    """Write the settings that differ from the defaults, and belong to no single session."""
    table = settings.model_dump(mode="json", exclude_defaults=True, exclude={"participant", "out"})
    table["calibration"] = settings.calibration  # its default depends on the model
    if settings.cap and settings.labels == cap_labels(settings.cap):
        del table["labels"]
    home = path.parent.resolve()
    for key in ("model", "allocation", "cap"):
        if key in table and (file := Path(table[key]).resolve()).is_file():
            # A file beside the study file can move with it.
            table[key] = (file.relative_to(home) if file.is_relative_to(home) else file).as_posix()
    try:
        write_atomically(path, tomli_w.dumps(table).encode())
    except OSError as error:
        raise UserError(f"{path} can't be written: {error.strerror}. Choose another.") from None


def checked(kind: type[Checked], table: Mapping[str, Any], path: Path | None = None) -> Checked:
    """Validate a table, naming each wrong key or value together with the nearest valid one."""
    try:
        return kind.model_validate(table)
    except ValidationError as failure:
        problems = dict.fromkeys(_explain(kind, error) for error in failure.errors())
        raise UserError((f"In {path}: " if path else "") + " ".join(problems)) from None


def _explain(kind: type[BaseModel], error: Mapping[str, Any]) -> str:
    key = ".".join(part for part in error["loc"] if isinstance(part, str))
    if error["type"] == "extra_forbidden":
        keys = _keys(kind)
        misplaced = [known for known in keys if known.split(".")[-1] == key.split(".")[-1]]
        meant = " or ".join(map(repr, misplaced or [_nearest(key, keys)]))
        return f"The key {key!r} is unknown. Did you mean {meant}?"
    reason = error["msg"].removeprefix("Value error, ")
    text = f"{key} can't be {error['input']!r:.80}: {reason}." if key else f"{reason}."
    if error["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        text += f" Did you mean {_nearest(str(error['input']), choices)!r}?" if choices else ""
    return text


def _keys(kind: type[BaseModel]) -> list[str]:
    keys = list(kind.model_fields)
    for name, field in kind.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            keys += [f"{name}.{key}" for key in _keys(field.annotation)]
    return keys


def _nearest(word: str, choices: list[str]) -> str:
    return get_close_matches(word.lower(), choices, n=1, cutoff=0)[0]
