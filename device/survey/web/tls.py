"""The server's self-signed certificate. Rigs pin it, so it needs no authority."""

from datetime import datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from survey.durable import write_durably


def certificate_file(folder: Path) -> Path:
    """Return the PEM file with the certificate and its key, made on first use."""
    path = folder / "server.pem"
    if not path.exists():
        write_durably(path, _new_certificate_and_key(), private=True)
    return path


def fingerprint(folder: Path) -> str:
    """Return the certificate's SHA-256 in hexadecimal, which is what rigs pin."""
    pem = certificate_file(folder).read_bytes()
    return x509.load_pem_x509_certificate(pem).fingerprint(hashes.SHA256()).hex()


def _new_certificate_and_key() -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name(
        [x509.NameAttribute(x509.NameOID.COMMON_NAME, "wildflower-survey")]
    )
    # The certificate is valid at any date, because a rig's clock may say 1970.
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=datetime(1969, 1, 1),
        not_valid_after=datetime(9999, 12, 31),
    ).sign(key, hashes.SHA256())
    key_pem = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.NoEncryption(),
    )
    return certificate.public_bytes(serialization.Encoding.PEM) + key_pem
