"""The server's own certificate. Rigs pin it, so no authority has to sign it."""

from datetime import datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from survey.durable import write_durably


def certificate_file(folder: Path) -> Path:
    """The key and certificate, made on first use."""
    path = folder / "server.pem"
    if not path.exists():
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name(
            [x509.NameAttribute(x509.NameOID.COMMON_NAME, "wildflower-survey")]
        )
        # Valid at any date, because a rig's clock may say 1970.
        builder = x509.CertificateBuilder(
            name,
            name,
            key.public_key(),
            x509.random_serial_number(),
            datetime(1969, 1, 1),
            datetime(9999, 12, 31),
        )
        pem = serialization.Encoding.PEM
        secret = key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        write_durably(
            path,
            builder.sign(key, hashes.SHA256()).public_bytes(pem) + secret,
            private=True,
        )
    return path


def fingerprint(folder: Path) -> str:
    return (
        x509.load_pem_x509_certificate(certificate_file(folder).read_bytes())
        .fingerprint(hashes.SHA256())
        .hex()
    )
