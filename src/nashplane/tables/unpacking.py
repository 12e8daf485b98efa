"""Opening a file that may be compressed."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import Any, BinaryIO

from nashplane.errors import InputError

#: Opens the same bytes from their start, as often as it is called.
Opener = Callable[[], BinaryIO]


def _open_zstandard(path: Path) -> Any:
    import pyarrow as pa

    return BufferedReader(pa.input_stream(str(path), compression="zstd"))


def _open_zip(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not member.filename.startswith("__MACOSX/")
        ]
        if len(members) != 1 or members[0].flag_bits & 1:
            raise InputError("a zip archive must hold exactly one file, with no password")
        return archive.open(members[0])


UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstandard,
    ".zip": _open_zip,
}


def is_packed(path: Path) -> bool:
    """Whether the file's name says that it is compressed."""
    return path.suffix.lower() in UNPACKERS


def opener_for(path: Path) -> Opener:
    """A way to read the file's unpacked bytes."""
    path.stat()
    if not path.is_file():
        raise InputError("it is a folder or a pipe, not a file")
    return partial(UNPACKERS.get(path.suffix.lower(), partial(open, mode="rb")), path)
