"""Opening a file that may be compressed, as bytes or as text."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from nashplane.errors import InputError
from nashplane.tables.options import FREE_UNPACKED_BYTES, MAX_LINE, MAX_PACKING, Layout

#: Opens the same bytes from their start, as often as it is called.
Opener = Callable[[], BinaryIO]
DAMAGED = "it is damaged, cut short or in another format"
#: Text is read in pieces that grow from the first size to the second.
PIECE_BYTES = 1 << 14, 1 << 22


def check_unpacked_size(unpacked: int, packed: int) -> None:
    """Refuse a small file that would fill the memory."""
    if unpacked > FREE_UNPACKED_BYTES + MAX_PACKING * packed:
        raise InputError(
            f"it unpacks to more than the limit of {FREE_UNPACKED_BYTES >> 20} MiB plus "
            f"{MAX_PACKING} times its own size: if that is right, save it uncompressed"
        )


def check_archive(archive: zipfile.ZipFile, size: int) -> None:
    """`check_unpacked_size` for a workbook or an .npz file of `size` bytes."""
    check_unpacked_size(sum(member.file_size for member in archive.infolist()), size)


def _open_zstandard(file: BinaryIO) -> Any:
    import pyarrow as pa  # Slow to import, and other formats do not need it.

    return pa.input_stream(file, compression="zstd")


def _open_zip(file: BinaryIO) -> Any:
    with zipfile.ZipFile(file) as archive:
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not member.filename.startswith("__MACOSX/")
        ]
        if len(members) != 1 or members[0].flag_bits & 1:
            raise InputError("a zip archive must hold exactly one file, with no password")
        return archive.open(members[0])


UNPACKERS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstandard,
    ".zip": _open_zip,
}


class _Unpacked(io.RawIOBase):
    """A compressed file's bytes, refused as soon as they outgrow the part of it that was read."""

    def __init__(self, path: Path) -> None:
        self._packed, self._count = path.open("rb"), 0
        self._stream = UNPACKERS[path.suffix.lower()](self._packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._stream.readinto(buffer)
        self._count += count
        check_unpacked_size(self._count, self._packed.tell())
        return count

    def close(self) -> None:
        self._packed.close()
        super().close()


def is_packed(path: Path) -> bool:
    """Whether the file's name says that it is compressed."""
    return path.suffix.lower() in UNPACKERS


def opener_for(path: Path) -> Opener:
    """A way to read the file's unpacked bytes."""
    path.stat()
    if not path.is_file():
        raise InputError("it is a pipe or a device, not a file")
    if is_packed(path):
        return lambda: io.BufferedReader(_Unpacked(path), 1 << 16)
    return lambda: path.open("rb")


def text_pieces(opener: Opener, layout: Layout) -> Iterator[bytes]:
    """The text below any skipped lines, in UTF-8, as pieces of lines that each end in "\\n"."""
    (size, largest), skipped, rest = PIECE_BYTES, layout.skip_rows or 0, b""
    with opener() as file:
        encoding = layout.encoding or json.detect_encoding(file.read(4))
    with opener() as file:
        try:
            text = io.TextIOWrapper(file, encoding, newline="")
        except LookupError:
            raise InputError(f"there is no text encoding called {encoding!r}") from None
        is_utf8 = codecs.lookup(encoding).name.startswith("utf-8")

        def read(size: int) -> bytes:
            return _read_lines(file, size) if is_utf8 else text.read(size).encode()

        chunk = read(size + 3).removeprefix(codecs.BOM_UTF8)
        while chunk := chunk or b"\n" * bool(rest):
            end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r", 0, -1)) + 1
            piece, rest = (rest + chunk[:end], chunk[end:]) if end else (b"", rest + chunk)
            if len(rest) > MAX_LINE:
                raise InputError(f"a line is longer than the limit of {MAX_LINE >> 20} MiB")
            if b"\0" in chunk:
                raise InputError("it holds NUL bytes, so it is not plain text in a known format")
            if b"\r" in piece:
                piece = re.sub(rb"\r(?!\n)", b"\n", piece).replace(b"\r", b"")
            *above, piece = piece.split(b"\n", skipped)
            skipped -= len(above)
            if piece:
                yield piece
            chunk = read(size := min(16 * size, largest))


def _read_lines(file: BinaryIO, size: int) -> bytes:
    """About `size` bytes. Finding the end of a line first, where that is possible, saves a copy."""
    if file.seekable():
        start = file.seek(size, io.SEEK_CUR) - size
        size += len(file.readline(size))
        file.seek(start)
    return file.read(size)
