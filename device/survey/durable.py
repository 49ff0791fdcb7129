"""Writing files so that a crash or power cut leaves the old state or the new, never a part."""

import errno
import os
import secrets
from pathlib import Path

PARTIAL_SUFFIX = ".partial"


def write_durably(path: Path, data: bytes, private: bool = False) -> None:
    make_folder(path.parent)
    partial = path.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    try:
        with open(
            partial,
            "xb",
            opener=lambda name, flags: os.open(
                name, flags, 0o600 if private else 0o666
            ),
        ) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    """A new name is durable only once its folder is. Windows cannot open folders, and journals them."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (
                errno.EINVAL,
                errno.ENOTSUP,
            ):  # Some shared drives cannot.
                raise
        finally:
            os.close(descriptor)
