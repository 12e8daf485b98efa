"""A checkpoint of version 1, as the entries of today's.

The file is a header and a list of records. The header has the run's id, and the length and CRC-32
of the id and the records together. A record is a seat, a turn and the SHA-256 of a request, and
then the answer. Turns count all of a seat's requests, from its handshake on.
"""

import json
import struct
import zlib
from collections import defaultdict
from dataclasses import replace
from itertools import combinations, groupby
from pathlib import Path

from nashplane.errors import InputError
from nashplane.protocol import codec
from nashplane.protocol.game import Description
from nashplane.training.names import answer_name, game_name, ids_name, site_name

MAGIC = b"nashplane checkpoint\n"
HEADER = struct.Struct(f"<{len(MAGIC)}sI8sQI")
RECORD = struct.Struct("<QIQ")
DIGEST_BYTES = 32


class DamageError(Exception):
    """The file is not as it was written."""


def entries(path: Path) -> dict[str, bytes]:
    """Each seat's description and its answers, by game."""
    run, seats = _read(path)
    found = {"run": json.dumps({"id": run}).encode()}
    pairs = list(combinations(range(len(seats)), 2))
    for seat, records in seats.items():
        answers = [codec.decode_answer(each[DIGEST_BYTES:]) for each in records]
        # With more than two seats, each of a seat's games began with a description.
        stretches = groupby(range(len(records)), lambda at: isinstance(answers[at], Description))  # noqa: B023
        turns = [list(stretch) for _, stretch in stretches]
        first, last = answers[0], answers[turns[0][-1]]
        assert isinstance(first, Description) and isinstance(last, Description)  # noqa: PT018
        found[site_name(seat)] = codec.encode_answer(replace(last, fingerprint=first.fingerprint))
        games = [game_name(pair) for pair in pairs if seat in pair]
        for game, described, played in zip(games, turns[::2], [*turns[1::2], []], strict=False):
            found[ids_name(game, seat)] = json.dumps([f"{run}-{seat}-", described[-1] + 1]).encode()
            found |= {answer_name(game, step, seat): records[at] for step, at in enumerate(played)}
    return found


def _read(path: Path) -> tuple[str, dict[int, list[bytes]]]:
    with path.open("rb") as file:
        header = file.read(HEADER.size)
        if not MAGIC.startswith(header[: len(MAGIC)]):
            raise InputError(f"{path} is not a checkpoint, so it is left as it is")
        if len(header) < HEADER.size:
            raise DamageError
        _, version, run, end, checksum = HEADER.unpack(header)
        # A torn append lies past the end that the header states.
        body = file.read()[: end - HEADER.size]
    if version != 1 or len(body) != end - HEADER.size or zlib.crc32(run + body) != checksum:
        raise DamageError
    seats, offset = defaultdict[int, list[bytes]](list), 0
    while offset < len(body):
        size, seat, _ = RECORD.unpack_from(body, offset)
        seats[seat].append(body[offset + RECORD.size : offset + 8 + size])
        offset += 8 + size
    return run.hex(), seats
