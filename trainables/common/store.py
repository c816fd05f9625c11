"""Where checkpoints lie: a folder, or a prefix in an S3 bucket."""

import contextlib
import os
import secrets
from collections.abc import Callable, Iterable
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import parse_qsl, urlsplit

S3_OPTIONS = ("endpoint_override", "scheme", "region")
SECONDS_TO_CONNECT, SECONDS_TO_ANSWER = 5, 30


class Files(Protocol):
    """Files by name, at most one folder deep. Whatever goes wrong is an `OSError`."""

    def write(self, name: str, content: bytes) -> None:
        """The content is durable once this returns. Until then it may be partial."""

    def read(self, name: str) -> bytes:
        """Raises `FileNotFoundError` only where the store itself is there."""

    def sizes(self, folder: str = "") -> dict[str, int]:
        """The bytes of every file in `folder` and below it, by name."""

    def remove(self, names: Iterable[str]) -> None: ...


class Store(Files, Protocol):
    def create(self) -> None: ...

    def remove_if_empty(self) -> None: ...


def is_s3(address: str) -> bool:
    return address.startswith("s3://")


def open_store(address: str) -> Store:
    return Bucket(address) if is_s3(address) else Folder(Path(address))


def out_of_reach(address: str, marker: str) -> str | None:
    """Why this node cannot use the store in which the driver wrote `marker`."""
    try:
        store, name = open_store(address), f"{marker}-{secrets.token_hex(4)}"
        store.write(name, store.read(marker))
        store.remove([name])
    except OSError as error:
        return error.strerror or str(error)
    return None


def call(address: str, method: str, *arguments: Any) -> Any:
    return getattr(open_store(address), method)(*arguments)


class Relayed:
    """A store that is used where this node reaches it, and otherwise by a `call` on another."""

    def __init__(self, address: str, marker: str, far_call: Callable[..., Any]) -> None:
        self._address, self._marker, self._far_call = address, marker, far_call

    @cached_property
    def _call(self) -> Callable[..., Any]:
        far = out_of_reach(self._address, self._marker)
        return partial(self._far_call if far else call, self._address)

    def write(self, name: str, content: bytes) -> None:
        self._call("write", name, content)

    def read(self, name: str) -> bytes:
        return bytes(self._call("read", name))

    def sizes(self, folder: str = "") -> dict[str, int]:
        return dict(self._call("sizes", folder))

    def remove(self, names: Iterable[str]) -> None:
        self._call("remove", list(names))


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def create(self) -> None:
        self._root.mkdir(parents=True, exist_ok=True)

    def write(self, name: str, content: bytes) -> None:
        path = self._root / name
        if path.parent != self._root:  # never the root: a node that lacks it does not share it
            path.parent.mkdir(exist_ok=True)
        with path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())

    def read(self, name: str) -> bytes:
        try:
            return (self._root / name).read_bytes()
        except FileNotFoundError:
            if self._root.is_dir():
                raise
            raise OSError(f"{self._root} is not there") from None  # as when it is not mounted

    def sizes(self, folder: str = "") -> dict[str, int]:
        if self._root.is_symlink():  # not ours, so nothing there is ours to remove
            return {}
        found = (
            Path(top, name) for top, _, names in os.walk(self._root / folder) for name in names
        )
        return {str(path.relative_to(self._root)): path.lstat().st_size for path in found}

    def remove(self, names: Iterable[str]) -> None:
        paths = [self._root / name for name in names]
        for path in paths:
            path.unlink(missing_ok=True)
        for folder in {path.parent for path in paths} - {self._root}:
            with contextlib.suppress(OSError):
                folder.rmdir()

    def remove_if_empty(self) -> None:
        with contextlib.suppress(OSError):
            self._root.rmdir()


class Bucket:
    def __init__(self, address: str) -> None:
        parts = urlsplit(address)
        self._bucket, self._query = parts.netloc, parts.query
        self._root = f"{parts.netloc}{parts.path}".rstrip("/")

    @property
    def _files(self) -> Any:
        return _s3(self._bucket, self._query)

    def create(self) -> None:
        """A prefix needs no making, and a bucket is its owner's to make."""

    def write(self, name: str, content: bytes) -> None:
        with self._files.open_output_stream(f"{self._root}/{name}", compression=None) as file:
            file.write(content)

    def read(self, name: str) -> bytes:
        with self._files.open_input_file(f"{self._root}/{name}") as file:
            return bytes(file.read())

    def sizes(self, folder: str = "") -> dict[str, int]:
        from pyarrow.fs import FileSelector

        below = FileSelector(f"{self._root}/{folder}".rstrip("/"), True, recursive=True)
        found = (info for info in self._files.get_file_info(below) if info.is_file)
        return {info.path.removeprefix(f"{self._root}/"): info.size for info in found}

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                self._files.delete_file(f"{self._root}/{name}")

    def remove_if_empty(self) -> None:
        """Arrow leaves an empty object for each folder whose last file it removed."""
        if not self.sizes():
            with contextlib.suppress(OSError):
                self._files.delete_dir(self._root)


@cache
def _s3(bucket: str, query: str) -> Any:
    from pyarrow import fs

    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")  # else it asks a metadata address
    options = dict(parse_qsl(query))
    region = options.get("region") or os.getenv("AWS_REGION") or os.getenv("AWS_DEFAULT_REGION")
    if not region:  # only Amazon's own service is asked where a bucket is
        region = "us-east-1" if "endpoint_override" in options else fs.resolve_s3_region(bucket)
    return fs.S3FileSystem(
        **options | {"region": region},
        connect_timeout=SECONDS_TO_CONNECT,
        request_timeout=SECONDS_TO_ANSWER,
    )
