"""Whole files, local or at any address that fsspec knows."""

import contextlib
import os
import re
import uuid
from collections.abc import Iterator

from tuning_assistant.errors import SourceError, TuningError
from tuning_assistant.privacy.secrets import public_text, public_url
from tuning_assistant.sources.io.stores import FsspecStore, HadoopStore

FILE_SYSTEMS = {
    "gs": "gcsfs",
    "gcs": "gcsfs",
    "s3": "s3fs",
    "s3a": "s3fs",
    "hdfs": "pyarrow",
    "abfs": "adlfs",
    "abfss": "adlfs",
}
PathLike = str | os.PathLike[str]


def read_bytes(path: PathLike, limit: int) -> bytes:
    """Return a file's content, unless it has more than `limit` bytes."""
    name = path_text(path)
    with explained("read", name), FsspecStore().open(name) as file:
        content: bytes = file.read(limit + 1)
    if len(content) > limit:
        raise SourceError(f"{shown_path(name)} is larger than the limit of {limit / 1024**2:g} MiB.")
    return content


def write_text(path: PathLike, text: str, store: FsspecStore | HadoopStore | None = None) -> None:
    """Write UTF-8 beside the file and then move it into place, so that a failure leaves the old file whole."""
    name, store = path_text(path), store or FsspecStore()
    with explained("write", name):
        if name.endswith("/"):
            raise IsADirectoryError
        target = store.writable(name)
        partial = f"{target.rpartition('/')[0]}/.{uuid.uuid4().hex}.partial"
        try:
            store.create(partial, text.encode(errors="replace"), like=target)
            store.move(partial, target)
        except BaseException:
            with contextlib.suppress(Exception):
                store.remove(partial)
            raise


def path_text(path: PathLike) -> str:
    name = os.fspath(path) if isinstance(path, str | os.PathLike) else None
    if not isinstance(name, str) or not name.strip():
        raise SourceError(f"A file's path is needed, not {'an empty one' if name == '' else type(path).__name__}.")
    return name


def shown_path(name: str) -> str:
    name = " ".join(name[:2000].encode(errors="replace").decode().splitlines())
    return public_text(public_url(name) if re.search("://|:.*@", name) else name)[:300]


@contextlib.contextmanager
def explained(verb: str, name: str) -> Iterator[None]:
    try:
        yield
    except TuningError:
        raise
    except Exception as error:  # each of fsspec's file systems raises its own kinds
        raise SourceError(f"Could not {verb} {shown_path(name)}: {_cause(error, verb, name)}.") from None


def _cause(error: Exception, verb: str, name: str) -> str:
    scheme = name.partition("://")[0] if "://" in name else ""
    if isinstance(error, NotADirectoryError):
        return "a part of that path is a file, not a folder"
    if isinstance(error, FileNotFoundError):
        return "there is no such file" if verb == "read" else "its folder does not exist"
    if isinstance(error, IsADirectoryError):
        return "it is a folder"
    if isinstance(error, PermissionError):
        return "permission is denied"
    if isinstance(error, ImportError):
        package = FILE_SYSTEMS.get(scheme)
        return f"{scheme}:// needs " + (f"%pip install {package}" if package else "a package that fsspec lacks here")
    if isinstance(error, OSError) and error.errno and error.errno > 0:
        return os.strerror(error.errno).lower()
    if isinstance(error, ValueError):
        return f"{scheme}:// is not a known file system" if "not known" in str(error) else "it is not a valid path"
    # A remote file system's own message may quote a signed address.
    return f"the file system raised {type(error).__name__}"
