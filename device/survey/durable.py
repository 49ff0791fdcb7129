"""These writes leave the old file or the new after a power cut, and never a part."""

import errno
import os
import shutil
from pathlib import Path

PARTIAL_SUFFIX = ".partial"
FULL_BELOW_BYTES = 1 << 20


def write_durably(path: Path, data: bytes, private: bool = False) -> None:
    """Write a temporary file, flush it to disk, and rename it to `path`.

    Only its owner can read a `private` file.
    """
    mode = 0o600 if private else 0o666

    def opener(name: str, flags: int) -> int:
        return os.open(name, flags, mode)

    make_folder(path.parent)
    partial = path.with_name(f".{os.urandom(8).hex()}{PARTIAL_SUFFIX}")
    try:
        with open(partial, "xb", opener=opener) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        # The error would otherwise name the temporary file, or no file at all.
        error.filename = str(path)
        raise
    finally:
        if partial.exists():
            partial.unlink()
    sync_folder(path.parent)


def copy_durably(source: Path, path: Path) -> None:
    """Copy a file of any size, in the way that `write_durably` writes one."""
    partial = path.with_name(f".{path.name}{PARTIAL_SUFFIX}")
    try:
        shutil.copyfile(source, partial)
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        if partial.exists():
            partial.unlink()
    sync_folder(path.parent)


def why_unwritable(folder: Path, error: Exception) -> str | None:
    """Return what is wrong with a folder's disk, if that explains a failed write."""
    if not folder.is_dir():
        return None
    if not os.access(folder, os.W_OK):
        return "it is read-only"
    # After a large write has failed and been undone, there is some room again.
    said_so = "disk is full" in str(error) or os.strerror(errno.ENOSPC) in str(error)
    if said_so or shutil.disk_usage(folder).free < FULL_BELOW_BYTES:
        return "its disk is full"
    return None


def make_folder(folder: Path) -> None:
    """Create a folder and any missing parents, durably."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    """Flush a folder to disk, without which a new name in it is not durable.

    Windows cannot open a folder, and its file system journals names by itself.
    """
    if os.name != "posix":
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Some shared drives cannot flush a folder.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
    finally:
        os.close(descriptor)
