"""Reading users' files, writing ours atomically, and finding the data that ships."""

import os
import re
import stat
import tomllib
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from identity_search.errors import BadInput

MAX_TOML_BYTES = 100_000
"""Far more than a person types: a larger file is the wrong one."""
_QUOTED_CHARACTERS = 100


def shipped_files(folder: str) -> dict[str, Path]:
    """The built-in `grammars` or `targets` by name: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    paths = sorted((package / folder).glob("*.toml")) or sorted((package.parent / folder).glob("*.toml"))
    return {path.stem: path for path in paths}


def locate(name: str | Path, folder: str, what: str) -> Path:
    """The file meant by a built-in name or a path."""
    known = shipped_files(folder)
    if name in known:
        return known[str(name)]
    if Path(name).suffix or os.sep in str(name) or os.path.exists(name):
        return Path(name)
    raise BadInput(f"unknown {what} {str(name)!r}. Give the path of a TOML file, or one of: {', '.join(known)}")


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}. Check the path") from None
    if len(data) > limit:
        raise BadInput(f"{path} is larger than the limit of {limit:,} bytes. Check that it is the right file")
    return data


def read_text(path: Path, limit: int) -> str:
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8") from None


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_TOML_BYTES)
    try:
        table = tomllib.loads(text)
        _require_64_bits(table)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{path} is not valid TOML: {error}{_quoted_line(text, str(error))}. Correct the file") from None
    except ValueError:  # also from Python, which refuses to read an integer of thousands of digits
        raise BadInput(f"{path} holds an integer of more than 64 bits, which TOML does not allow. Correct it") from None
    return table


def write_atomically(path: Path, data: bytes) -> None:
    """Replace `path` whole or not at all."""
    partial = _partial(path)
    try:
        with partial.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(os.path.realpath(path))
    except OSError as error:
        raise _unwritable(path, error.strerror) from None
    finally:
        if os.path.lexists(partial):
            partial.unlink()


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"cannot make the folder {path}: {error.strerror}. Choose another path") from None


def require_writable(path: Path) -> None:
    """Fail now, before any long work, if `write_atomically` would fail later."""
    partial = _partial(path)
    try:
        with suppress(FileNotFoundError):
            if not stat.S_ISREG(path.stat().st_mode):
                raise _unwritable(path, "it is not a regular file")
        partial.touch(exist_ok=False)
        partial.unlink()
    except OSError as error:
        raise _unwritable(path, error.strerror) from None


def require_apart(out: Path, *others: str | Path | None) -> None:
    """Refuse to write over a file that the same command needs."""
    for other in others:
        if other is not None and os.path.exists(other) and os.path.realpath(other) == os.path.realpath(out):
            raise BadInput(f"--out would overwrite {other}, which this command reads. Choose another path")


def _partial(path: Path) -> Path:
    """A fresh name in the same folder, since only a rename within one file system is atomic."""
    return Path(os.path.realpath(path)).parent / f".{uuid.uuid4().hex}.partial"


def _unwritable(path: Path, cause: str | None) -> BadInput:
    return BadInput(f"cannot write {path}: {cause}. Choose another path")


def _require_64_bits(value: object) -> None:
    if isinstance(value, int) and value.bit_length() > 64:
        raise ValueError
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            _require_64_bits(each)


def _quoted_line(text: str, error: str) -> str:
    """The line that the error points to, with escapes for what cannot be seen, such as a no-break space."""
    place = re.search(r"at line (\d+), column", error)
    if place is None:
        return ""
    line = text.replace("\r\n", "\n").split("\n")[int(place[1]) - 1]
    return f", in {line[:_QUOTED_CHARACTERS]!r}"
