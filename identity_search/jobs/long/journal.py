"""The checkpoint file: an SQLite table of numbered ranges by key.

Each save is one transaction, so a kill or a full disk leaves the file as it was after the last one.
"""

import json
import sqlite3
import threading
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from identity_search.errors import BadInput
from identity_search.files import require_writable

FORMAT_VERSION = 1
APPLICATION_ID = b"idsr"
"""SQLite keeps it in bytes 68 to 71 of the file."""
SAVE_SECONDS = 1.0

T = TypeVar("T")


class Kept(NamedTuple, Generic[T]):
    span: range
    value: T
    resumed: bool
    """Whether it comes from an earlier run, and this run has not read it before."""


class Journal:
    """What is put in is saved within `SAVE_SECONDS`, whatever the run is doing by then, and on `close`."""

    def __init__(self, path: Path, purpose: Mapping[str, str]) -> None:
        """Creates the file, or opens it if it was created for the same purpose."""
        self.path = path
        require_writable(path)
        with self._explain_errors():
            self._require_ours()
            self._database = sqlite3.connect(path.absolute(), check_same_thread=False)
        try:
            with self._explain_errors(), self._database:
                self._adopt(purpose)
        except BaseException:
            self._database.close()
            raise
        self._unsaved: dict[str, list[tuple[int, int, bytes]]] = defaultdict(list)
        self._seen: set[tuple[str, int]] = set()
        self._failure: BadInput | None = None
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._saver = threading.Thread(target=self._keep_saving, daemon=True)
        self._saver.start()

    def get(self, key: str, decode: Callable[[bytes], T]) -> list[Kept[T]]:
        """An error in `decode` is reported as damage to the file."""
        with self._lock, self._explain_errors():
            rows = self._database.execute("SELECT start, stop, data FROM kept WHERE key = ?", (key,)).fetchall()
            entries = [
                Kept(range(start, stop), decode(zlib.decompress(data)), (key, start) not in self._seen)
                for start, stop, data in rows + self._unsaved.get(key, [])
            ]
        self._seen.update((key, entry.span.start) for entry in entries)
        return entries

    def forget(self, key: str) -> None:
        with self._lock, self._explain_errors(), self._database:
            self._database.execute("DELETE FROM kept WHERE key = ?", (key,))

    def put(self, key: str, span: range, data: bytes) -> None:
        if self._failure:
            raise self._failure
        packed = zlib.compress(data, 1)  # also for its checksum, which SQLite lacks
        with self._lock:
            self._unsaved[key].append((span.start, span.stop, packed))
        self._seen.add((key, span.start))

    def save(self) -> None:
        with self._lock, self._explain_errors():
            rows = [(key, *row) for key, rows in self._unsaved.items() for row in rows]
            if rows:
                with self._database:
                    self._database.executemany("INSERT OR REPLACE INTO kept VALUES (?, ?, ?, ?)", rows)
            self._unsaved.clear()

    def close(self) -> None:
        self._closed.set()
        self._saver.join()
        try:
            self.save()
        finally:
            self._database.close()

    def foreign(self, what: str) -> BadInput:
        """The error for a file that another run made."""
        return BadInput(f"{self.path} is the checkpoint of a run with {what}. Choose another path, or delete the file")

    def _keep_saving(self) -> None:
        try:
            while not self._closed.wait(SAVE_SECONDS):
                self.save()
        except BadInput as error:
            self._failure = error

    def _require_ours(self) -> None:
        """By its header, before SQLite gets the chance to change a stranger's file."""
        if self.path.exists():
            with self.path.open("rb") as file:
                header = file.read(100)
            if header and not (header.startswith(b"SQLite format 3\0") and header[68:72] == APPLICATION_ID):
                raise BadInput(f"{self.path} exists and is not a checkpoint. Choose another path")

    def _adopt(self, purpose: Mapping[str, str]) -> None:
        """Set up a new file, or make sure that an old one has this purpose."""
        database = self._database
        database.execute("BEGIN IMMEDIATE")
        [version] = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise BadInput(
                f"{self.path} has format_version {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade identity-search, or choose another path"
            )
        if not version:
            database.execute(f"PRAGMA application_id = {int.from_bytes(APPLICATION_ID)}")
            database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            database.execute("CREATE TABLE run (purpose TEXT)")
            database.execute("CREATE TABLE kept (key TEXT, start INT, stop INT, data BLOB, PRIMARY KEY (key, start))")
            database.execute("INSERT INTO run VALUES (?)", (json.dumps(dict(purpose)),))
        [[text]] = database.execute("SELECT purpose FROM run")
        stored = json.loads(text)
        for name, value in purpose.items():
            if stored[name] != value:
                raise self.foreign(f"another {name}")

    @contextmanager
    def _explain_errors(self) -> Iterator[None]:
        try:
            yield
        except BadInput:
            raise
        except Exception as error:  # a damaged field can fail in any way when it is decoded
            if _is_transient(error):
                raise BadInput(
                    f"cannot use the checkpoint {self.path}: {error}. What it held is intact. "
                    "Check that the disk has room and that the file can be written, and run the same command again"
                ) from None
            raise BadInput(f"the checkpoint {self.path} is damaged: {error}. Delete it to start afresh") from None


def _is_transient(error: Exception) -> bool:
    """Whether the fault lies with the machine, and not with the file. A missing table or column is SQLITE_ERROR."""
    if isinstance(error, sqlite3.OperationalError):
        return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) != sqlite3.SQLITE_ERROR
    return isinstance(error, OSError | MemoryError)
