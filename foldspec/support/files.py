"""Reading within a limit, and writing files and folders so that they appear whole or not at all."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from foldspec.support.errors import FoldspecError


def read_at_most(path: Path, size: int) -> bytes:
    """A device or a pipe gives no size beforehand."""
    with path.open("rb") as file:
        return file.read(size)


@contextmanager
def replacing(target: Path, *, force: bool = True, private: bool = False) -> Iterator[Path]:
    """Yields a path at which to make a file or folder, which then takes the place of `target`.

    Without `force`, it fails if another run has put something there meanwhile.
    """
    place = target.resolve()
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(dir=place.parent, prefix=".foldspec-"))
        new, old = staging / "new", staging / "old"
        try:
            yield new
            if private:
                new.chmod(0o700 if new.is_dir() else 0o600)
            if force and new.is_dir() and place.is_dir():
                place.rename(old)
            elif not force and not new.is_dir():
                place.touch(0o600, exist_ok=False)
            # A folder takes the place of an empty one at most.
            new.replace(place)
        finally:
            if old.exists() and not place.exists():
                old.rename(place)
            shutil.rmtree(staging)
    except OSError as error:
        if not force and error.errno in (errno.EEXIST, errno.ENOTEMPTY) and place.exists():
            raise FoldspecError(f"{target} already exists; pass --force to replace it") from None
        raise FoldspecError(f"cannot write {target}: {error.strerror}") from None


def write_text(target: Path, text: str) -> None:
    with replacing(target) as path:
        path.write_text(text, encoding="utf-8", newline="")


def require_writable(target: Path) -> None:
    """Fails before long work would be lost to a mistyped path."""
    if target.exists() and not target.is_file() and not target.is_dir():
        raise FoldspecError(f"cannot write {target}: it is a device or a pipe, and would be replaced")
    holder = next(folder for folder in target.resolve().parents if folder.exists())
    if not holder.is_dir() or not os.access(holder, os.W_OK):
        raise FoldspecError(f"cannot write {target}: {holder} is not a writable folder")


def require_free(target: Path, *, force: bool, contents: frozenset[str] = frozenset()) -> None:
    """With `force`, a folder is replaced only if it holds nothing but `contents`, the names that we write there."""
    require_writable(target)
    if not target.exists() or (contents and target.is_dir() and not any(target.iterdir())):
        return
    if target.is_dir() != bool(contents):
        raise FoldspecError(f"{target} exists, and is {'a' if target.is_dir() else 'not a'} folder")
    if contents and (strangers := {entry.name for entry in target.iterdir()} - contents):
        raise FoldspecError(f"{target} holds {min(strangers)}, which foldspec did not write; choose another path")
    if not force:
        raise FoldspecError(f"{target} already exists; pass --force to replace it")


def require_room(size: int) -> None:
    """In the temporary folder. Only writing shows a quota, or that no file can be added."""
    try:
        with tempfile.TemporaryFile() as file:
            file.writelines(bytes(2**20) for _ in range(-(-size // 2**20)))
    except OSError as error:
        raise FoldspecError(
            f"cannot write to the temporary folder {tempfile.gettempdir()}: {error.strerror}. Make room there, or set "
            "TMPDIR to another"
        ) from None
