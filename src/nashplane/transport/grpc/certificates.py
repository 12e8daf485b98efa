"""A study's certificates. They name a party, never a host, so a player can listen anywhere."""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from nashplane.errors import InputError

COORDINATOR = "coordinator"
AUTHORITY_DAYS = 3650
MAX_DAYS = 36500
# A certificate must be valid at once on a host whose clock is behind.
CLOCK_SKEW = timedelta(days=1)
PEM = serialization.Encoding.PEM

Key = ec.EllipticCurvePrivateKey


def tls_name(party: str | None) -> str:
    """The name that TLS checks for a party, or for None the one that every player has."""
    if party == COORDINATOR:
        return f"{COORDINATOR}.nashplane.invalid"
    return f"{party}.player.nashplane.invalid" if party else "player.nashplane.invalid"


def new_key() -> Key:
    return ec.generate_private_key(ec.SECP256R1())


def key_bytes(key: Key) -> bytes:
    return key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def name_in(document: x509.Certificate | x509.CertificateSigningRequest) -> str:
    """The party that a certificate or a signing request is for."""
    names = document.subject.get_attributes_for_oid(NameOID.COMMON_NAME)
    return str(names[0].value) if names else ""


def study_id(authority: x509.Certificate) -> str:
    """The authority's fingerprint, for the parties to compare."""
    return authority.fingerprint(hashes.SHA256()).hex()[:32]


def signing_request(name: str, key: Key) -> x509.CertificateSigningRequest:
    return x509.CertificateSigningRequestBuilder(_subject(name)).sign(key, hashes.SHA256())


@dataclass(frozen=True)
class Kit:
    """What one party needs: its key, its certificate, and the certificate of its study."""

    key: Key
    certificate: x509.Certificate
    authority: x509.Certificate

    @property
    def name(self) -> str:
        return name_in(self.certificate)

    @property
    def can_serve(self) -> bool:
        """Whether TLS lets this party listen. A coordinator certified by 0.1.0 can only dial."""
        uses = self.certificate.extensions.get_extension_for_class(x509.ExtendedKeyUsage)
        return ExtendedKeyUsageOID.SERVER_AUTH in uses.value

    def pem(self) -> tuple[bytes, bytes, bytes]:
        """The authority, the key and the certificate, as TLS libraries take them."""
        own = self.certificate.public_bytes(PEM)
        return self.authority.public_bytes(PEM), key_bytes(self.key), own


@dataclass(frozen=True)
class Authority:
    """The certificate authority of one study."""

    key: Key
    certificate: x509.Certificate

    @classmethod
    def create(cls, key: Key, days: float = AUTHORITY_DAYS) -> "Authority":
        subject = _subject(f"Nashplane study {secrets.token_hex(8)}")
        # Of the nine uses of a key, only the signing of certificates and revocation lists.
        usage = x509.KeyUsage(*[False] * 5, True, True, False, False)  # type: ignore[call-arg]
        draft = (
            _draft(subject, key.public_key(), subject, datetime.now(UTC) + timedelta(days))
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(usage, critical=True)
        )
        return cls(key, draft.sign(key, hashes.SHA256()))

    def certify(self, name: str, key: ec.EllipticCurvePublicKey, days: float) -> x509.Certificate:
        """A certificate with which a party can dial and listen, under its own name alone."""
        now, last = datetime.now(UTC), self.certificate.not_valid_after_utc
        if last < now:
            raise InputError(f"the study's authority expired on {last:%Y-%m-%d}: start a new study")
        uses = [ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]
        names = [tls_name(name)] if name == COORDINATOR else [tls_name(name), tls_name(None)]
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())
        return (
            _draft(_subject(name), key, self.certificate.subject, min(now + timedelta(days), last))
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
            .add_extension(x509.SubjectAlternativeName(map(x509.DNSName, names)), critical=False)
            .add_extension(issuer, critical=False)
            .sign(self.key, hashes.SHA256())
        )

    def new_kit(self, name: str, days: float = AUTHORITY_DAYS) -> Kit:
        key = new_key()
        return Kit(key, self.certify(name, key.public_key(), days), self.certificate)


def _subject(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _draft(
    subject: x509.Name, key: ec.EllipticCurvePublicKey, issuer: x509.Name, until: datetime
) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key)
        .serial_number(x509.random_serial_number())
        .not_valid_before(datetime.now(UTC) - CLOCK_SKEW)
        .not_valid_after(until)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
    )
