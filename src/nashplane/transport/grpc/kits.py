"""Kits on disk: a folder for each party of a study.

Only a renewal replaces a file, and a call that fails removes what it has made.
"""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TypeVar

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from nashplane.errors import InputError
from nashplane.storage import write_atomically
from nashplane.transport.grpc.addresses import checked_name
from nashplane.transport.grpc.certificates import (
    AUTHORITY_DAYS,
    COORDINATOR,
    MAX_DAYS,
    PEM,
    Authority,
    Key,
    Kit,
    key_bytes,
    name_in,
    new_key,
    signing_request,
    study_id,
)

VERSION = 1
AUTHORITY = "authority"
MANIFEST, KEY, CERTIFICATE, REQUEST = "kit.json", "key.pem", "certificate.pem", "request.pem"
MAX_FILE_BYTES = 1 << 16

Location = str | os.PathLike[str]
Parsed = TypeVar("Parsed")


def provision(
    folder: Location, players: Sequence[str] = ("first", "second"), days: int = 365
) -> dict[str, bool]:
    """Make what is missing of a study's kits, and tell for each party whether its kit is new."""
    study, names = Path(folder), [_party(name) for name in (COORDINATOR, *players)]
    if len(set(names)) < len(names):
        raise InputError(f"the players' names must differ from each other and from {COORDINATOR}")
    _check_days(days)
    is_new = {name: not _is_written(study / name / CERTIFICATE) for name in names}
    with _all_or_nothing() as undo:
        if not any(map(_is_written, study.glob(f"*/{CERTIFICATE}"))):
            created = Authority.create(_own_key(study / AUTHORITY, undo), max(days, AUTHORITY_DAYS))
            _create(study / AUTHORITY / CERTIFICATE, created.certificate.public_bytes(PEM), undo)
        for name in filter(is_new.__getitem__, names):
            authority = _load_authority(study)
            key = _own_key(study / name, undo).public_key()
            _create(study / name / CERTIFICATE, _chain(authority, name, key, days), undo)
    return is_new


def renew(study: Location, name: str, days: int = 365) -> Path:
    """Replace a party's certificate by a new one for the same key, and return its path."""
    name, authority = _party(name), _load_authority(Path(study))
    _check_days(days)
    path = Path(study, name, CERTIFICATE)
    if not path.exists():
        raise InputError(f"there is no {path} to renew: copy it there from {name}'s kit")
    old = _load_certificates(path.parent)[0]
    key = old.public_key()
    is_own = name_in(old) == name and _is_issued_by(old, authority.certificate)
    if not (is_own and isinstance(key, ec.EllipticCurvePublicKey)):
        raise InputError(f"{path} is not a certificate that this study gave to {name}")
    write_atomically(path, _chain(authority, name, key, days))
    return path


def request_certificate(folder: Location, name: str) -> Path:
    """Start a kit whose key never leaves this machine. Returns the request to have signed."""
    name, path = _party(name), Path(folder, REQUEST)
    with _all_or_nothing() as undo:
        _create(path, signing_request(name, _own_key(Path(folder), undo)).public_bytes(PEM), undo)
    return path


def sign_request(study: Location, request: Location, name: str, out: Location, days: int) -> str:
    """Certify a request's key as `name`, and return the study's fingerprint."""
    name, authority = _party(name), _load_authority(Path(study))
    _check_days(days)
    asked = _read(Path(request), x509.load_pem_x509_csr, "a signing request")
    key = asked.public_key()
    if not isinstance(key, ec.EllipticCurvePublicKey) or not isinstance(key.curve, ec.SECP256R1):
        raise InputError(f"{request} must be for a P-256 key")
    if not asked.is_signature_valid:
        raise InputError(f"{request} was not signed by its own key")
    if name_in(asked) != name:
        raise InputError(f"{request} asks for the name {name_in(asked)!r}, not {name!r}")
    with _all_or_nothing() as undo:
        _create(Path(out), _chain(authority, name, key, days), undo)
    return study_id(authority.certificate)


def load_kit(folder: Location) -> Kit:
    """A party's kit, checked for everything that TLS would refuse without giving a reason."""
    home = Path(folder)
    if (home / COORDINATOR).is_dir():
        raise InputError(f"{home} holds a whole study: give one kit, such as {home / COORDINATOR}")
    key = _load_key(home)
    if (home / REQUEST).exists() and not (home / CERTIFICATE).exists():
        raise InputError(f"{home} has no {CERTIFICATE} yet: have its {REQUEST} signed")
    chain = _load_certificates(home)
    if len(chain) != 2:
        raise InputError(f"{home / CERTIFICATE} must hold a party's certificate and its study's")
    own, authority = chain
    if own.public_key() != key.public_key():
        raise InputError(f"{home / CERTIFICATE} was issued for another key than {home / KEY}")
    if not _is_issued_by(own, authority):
        raise InputError(f"the certificates in {home / CERTIFICATE} are of two studies")
    start, end, now = own.not_valid_before_utc, own.not_valid_after_utc, datetime.now(UTC)
    if now > end:
        raise InputError(f"the certificate in {home} expired on {end:%Y-%m-%d}: have it renewed")
    if now < start:
        raise InputError(f"the certificate in {home} starts on {start:%Y-%m-%d}: check the clock")
    return Kit(key, own, authority)


def _is_issued_by(certificate: x509.Certificate, authority: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True


def _party(name: str) -> str:
    if name.lower() == AUTHORITY:
        raise InputError(f"no party can be called {AUTHORITY}")
    return checked_name(name)


def _check_days(days: int) -> None:
    if not 1 <= days <= MAX_DAYS:
        raise InputError(f"a certificate lasts from 1 to {MAX_DAYS} days, not {days}")


def _chain(authority: Authority, name: str, key: ec.EllipticCurvePublicKey, days: int) -> bytes:
    own = authority.certify(name, key, days)
    return own.public_bytes(PEM) + authority.certificate.public_bytes(PEM)


def _own_key(home: Path, undo: ExitStack) -> Key:
    """The folder's key, which is made if there is none."""
    if not _is_written(home / MANIFEST):
        _create(home / MANIFEST, json.dumps({"version": VERSION}).encode() + b"\n", undo)
    if not _is_written(home / KEY):
        _create(home / KEY, key_bytes(new_key()), undo, 0o600)
    return _load_key(home)


def _load_key(home: Path) -> Key:
    version = _read(home / MANIFEST, lambda data: int(json.loads(data)["version"]), "a kit's file")
    if version > VERSION:
        raise InputError(f"{home} is a kit of version {version}: upgrade Nashplane to use it")
    key = _read(home / KEY, partial(load_pem_private_key, password=None), "an unencrypted key")
    if not isinstance(key, Key):
        raise InputError(f"{home / KEY} must be a P-256 key")
    return key


def _load_certificates(home: Path) -> list[x509.Certificate]:
    return _read(home / CERTIFICATE, x509.load_pem_x509_certificates, "a certificate")


def _load_authority(study: Path) -> Authority:
    home = study / AUTHORITY
    if not (home / KEY).exists():
        raise InputError(
            f"only the study's authority can certify a party, and {home / KEY} is missing"
        )
    return Authority(_load_key(home), _load_certificates(home)[0])


def _read(path: Path, parse: Callable[[bytes], Parsed], expected: str) -> Parsed:
    try:
        with path.open("rb") as file:
            return parse(file.read(MAX_FILE_BYTES))
    except OSError as error:
        raise InputError(f"cannot read {path}, {expected}: {error.strerror}") from None
    except (ValueError, TypeError, KeyError, RecursionError, UnsupportedAlgorithm):
        raise InputError(f"{path} is damaged, or is not {expected}") from None


def _is_written(path: Path) -> bool:
    """An empty file is what a crash leaves, and counts as missing."""
    return path.exists() and not (path.is_file() and path.stat().st_size == 0)


@contextmanager
def _all_or_nothing() -> Iterator[ExitStack]:
    """A stack of steps that are taken only if the block fails."""
    with ExitStack() as undo:
        yield undo
        undo.pop_all()


def _create(path: Path, data: bytes, undo: ExitStack, mode: int = 0o644) -> None:
    try:
        for folder in reversed(path.parents):
            if not folder.exists():
                folder.mkdir()
                undo.callback(folder.rmdir)
        if path.exists() and not _is_written(path):
            path.unlink()
        with open(path, "xb", opener=partial(os.open, mode=mode)) as file:
            undo.callback(path.unlink)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise InputError(f"cannot create {path}: {error.strerror}") from None
