"""An append-only file of records that a crash cannot damage.

The header holds the length and checksum of the committed records, and is rewritten in one small
write once a new record is on disk. So a torn append lies past the committed length and is
dropped, while a file that was cut off or altered afterwards is refused.
"""

import fcntl
import os
import secrets
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress

from nashplane.errors import InputError

MAGIC = b"nashplane checkpoint\n"
VERSION = 1
# The magic, the version, the run's id, and the length and CRC-32 of the id and records together.
HEADER = struct.Struct(f"<{len(MAGIC)}sI8sQI")
SIZE = struct.Struct("<Q")
BLOCK_BYTES = 1 << 20


class Journal:
    """Opens or starts the file, with mode 0600, and keeps other runs out of it until closed."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)
        try:
            self._file = open(path, "r+b", opener=_open_or_create)  # noqa: SIM115
        except OSError as error:
            raise InputError(f"cannot open the checkpoint {self.path}: {error.strerror}") from None
        try:
            self._open()
        except BaseException:
            self._file.close()
            raise

    def _open(self) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another run is using the checkpoint {self.path}") from None
        header = self._file.read(HEADER.size)
        if header:
            self._verify(header)
        else:
            self.run = secrets.token_bytes(8)
            self._end, self._checksum = HEADER.size, zlib.crc32(self.run)
            self._commit()
        os.fchmod(self._file.fileno(), 0o600)

    def _verify(self, header: bytes) -> None:
        if not MAGIC.startswith(header[: len(MAGIC)]):
            raise InputError(f"{self.path} is not a checkpoint, so it is left as it is")
        if len(header) < HEADER.size:
            raise self.refusal("it is cut off")
        _, version, self.run, self._end, self._checksum = HEADER.unpack(header)
        if version > VERSION:
            raise InputError(f"{self.path} is a checkpoint of version {version}: upgrade Nashplane")
        if os.fstat(self._file.fileno()).st_size < self._end:
            raise self.refusal("it is cut off")
        checksum = zlib.crc32(self.run)
        for start in range(HEADER.size, self._end, BLOCK_BYTES):
            checksum = zlib.crc32(self._file.read(min(BLOCK_BYTES, self._end - start)), checksum)
        if checksum != self._checksum:
            raise self.refusal("it is damaged")

    def refusal(self, reason: str) -> InputError:
        return InputError(
            f"cannot resume from the checkpoint {self.path}: {reason}. Delete it to start afresh"
        )

    def places(self) -> Iterator[int]:
        """Where each record starts."""
        place = HEADER.size
        while place < self._end:
            size = self._size_at(place)
            yield place
            place += SIZE.size + size

    def read(self, place: int, limit: int | None = None) -> bytes:
        """The record that starts at `place`, or its first `limit` bytes."""
        size = self._size_at(place)
        return self._file.read(size if limit is None else min(size, limit))

    def append(self, record: bytes) -> None:
        framed = SIZE.pack(len(record)) + record
        try:
            self._file.seek(self._end)
            self._file.write(framed)
            self._file.flush()
            os.fsync(self._file.fileno())
            self._end += len(framed)
            self._checksum = zlib.crc32(framed, self._checksum)
            self._commit()
        except OSError as error:
            raise InputError(f"cannot write the checkpoint {self.path}: {error.strerror}") from None

    def close(self) -> None:
        with suppress(OSError):  # Only a write that has failed already is left to flush.
            self._file.close()

    def _size_at(self, place: int) -> int:
        self._file.seek(place)
        return SIZE.unpack(self._file.read(SIZE.size))[0]

    def _commit(self) -> None:
        self._file.seek(0)
        self._file.write(HEADER.pack(MAGIC, VERSION, self.run, self._end, self._checksum))
        self._file.flush()


def _open_or_create(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT, 0o600)
