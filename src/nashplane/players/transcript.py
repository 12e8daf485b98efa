"""A holder's own record of everything that it sent.

The file is JSON Lines: a header, then one line for each reply with its request, both as their
protobuf bytes in Base64. Exact replies hold rows, so the file has mode 0600.
"""

import json
import os
import threading
from base64 import b64decode, b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from os import PathLike
from typing import IO

from nashplane.errors import InputError
from nashplane.protocol import Answer, Holder, Request, codec

FORMAT, VERSION = "nashplane transcript", 1
MAX_HEADER_BYTES = 1024


@dataclass(frozen=True)
class Reply:
    """A request, and the answer or the text of the refusal that went back."""

    request: Request
    answer: Answer | str


class Recorder:
    """A holder whose every reply is appended to a transcript before it is returned."""

    def __init__(self, holder: Holder, path: str | PathLike[str]) -> None:
        self._holder, self._path, self._lock = holder, os.path.abspath(path), threading.Lock()
        with open(self._path, "a+b", opener=_open_privately) as file:
            if not file.tell():
                file.write(_line(format=FORMAT, version=VERSION))
            else:
                file.seek(0)
                _check_header(file, path)
                file.seek(-1, os.SEEK_END)
                if file.read() != b"\n":  # A crash cut the last line short.
                    file.write(b"\n")
        os.chmod(self._path, 0o600)

    def answer(self, request: Request) -> Answer:
        try:
            answer = self._holder.answer(request)
        except InputError as error:
            self._append(request, refusal=str(error))
            raise
        self._append(request, answer=b64encode(codec.encode_answer(answer)).decode())
        return answer

    def _append(self, request: Request, **reply: str) -> None:
        line = _line(
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            question=type(request.question).__name__,
            request=b64encode(codec.encode_request(request)).decode(),
            **reply,
        )
        # A transcript that has vanished is not begun again: the reply fails instead.
        with self._lock, open(os.open(self._path, os.O_WRONLY | os.O_APPEND), "ab") as file:
            file.write(line)


def read_transcript(path: str | PathLike[str]) -> Iterator[Reply | None]:
    """The replies in the order in which they left, with None for a line that is damaged."""
    with open(path, "rb") as file:
        _check_header(file, path)
        for line in file:
            try:
                record = json.loads(line)
                request = codec.decode_request(b64decode(record["request"]))
                if "refusal" in record:
                    yield Reply(request, str(record["refusal"]))
                else:
                    yield Reply(request, codec.decode_answer(b64decode(record["answer"])))
            except (ValueError, KeyError, TypeError, RecursionError):
                yield None


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _line(**fields: object) -> bytes:
    return json.dumps(fields).encode() + b"\n"


def _check_header(file: IO[bytes], path: str | PathLike[str]) -> None:
    try:
        header = json.loads(file.readline(MAX_HEADER_BYTES))
        is_transcript, is_newer = header["format"] == FORMAT, header["version"] > VERSION
    except (ValueError, KeyError, TypeError, RecursionError):
        is_transcript = is_newer = False
    if not is_transcript:
        raise InputError(f"{path} is not a transcript")
    if is_newer:
        raise InputError(f"the transcript {path} is from a newer release of Nashplane")
