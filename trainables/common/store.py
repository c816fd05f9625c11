"""The storage for checkpoints: a folder, or a prefix in an S3 bucket."""

import os
import secrets
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from trainables.common.atomic import sync

S3_OPTIONS = ("endpoint_override", "scheme", "region")
SECONDS_TO_CONNECT, SECONDS_TO_ANSWER = 5, 30


class Store:
    """Files by name, at most one folder deep, through `pyarrow.fs`. Every failure is an `OSError`.

    In S3, folders exist only as prefixes of the files' names.
    """

    def __init__(self, address: str) -> None:
        self._url = url = urlsplit(address) if is_s3(address) else None
        self._local = url is None
        self._root = Path(url.netloc + url.path) if url else Path(address).absolute()

    @cached_property
    def _filesystem(self) -> Any:
        from pyarrow.fs import LocalFileSystem

        return _s3(self._url.netloc, self._url.query) if self._url else LocalFileSystem()

    def create(self) -> None:
        if self._local:
            self._root.mkdir(parents=True, exist_ok=True)

    def write(self, name: str, content: bytes) -> None:
        """The content is durable once this returns. Until then it may be partial."""
        path = self._root / name
        if self._local and path.parent != self._root:
            path.parent.mkdir(exist_ok=True)  # never the root: a node without it does not share it
        with self._filesystem.open_output_stream(str(path), compression=None) as file:
            file.write(content)
        if self._local:
            sync(path)

    def read(self, name: str) -> bytes:
        """Raises `FileNotFoundError` only if the store itself exists."""
        if self._local and not self._root.is_dir():
            raise OSError(f"{self._root} is not there")  # as when its disk is not mounted
        with self._filesystem.open_input_file(str(self._root / name)) as file:
            return bytes(file.read())

    def sizes(self, folder: str = "") -> dict[str, int]:
        """The size of each file under `folder`. It follows no link, as callers remove the files."""
        from pyarrow.fs import FileSelector

        path, sizes = self._root / folder, {}
        if self._local and (self._root.is_symlink() or path.is_symlink()):
            return {}
        selector = FileSelector(str(path), allow_not_found=True, recursive=not self._local)
        for info in self._filesystem.get_file_info(selector):
            name = info.path.removeprefix(f"{self._root}/")
            if info.is_file:
                sizes[name] = info.size
            elif self._local:
                sizes |= self.sizes(name)
        return sizes

    def remove(self, names: Iterable[str]) -> None:
        for path in (self._root / name for name in names):
            with suppress(FileNotFoundError):
                self._filesystem.delete_file(str(path))
            if self._local and path.parent != self._root:
                with suppress(OSError):  # the folder is not empty yet
                    path.parent.rmdir()

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            if self._local:
                self._root.rmdir()
            elif not self.sizes():  # Arrow leaves an empty object for each folder that it empties
                self._filesystem.delete_dir(str(self._root))


class Relayed:
    """Has `Store`'s methods. They run here if this node reaches the store, and else on another."""

    def __init__(self, address: str, marker: str, remote_call: Callable[..., Any]) -> None:
        self._address, self._marker, self._remote_call = address, marker, remote_call

    @cached_property
    def _call(self) -> Callable[..., Any]:
        return self._remote_call if why_unreachable(self._address, self._marker) else call

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, self._address, method)


Files = Store | Relayed


def is_s3(address: str) -> bool:
    return address.startswith("s3://")


def why_unreachable(address: str, marker: str) -> str | None:
    """Why this node cannot use the store in which the driver wrote `marker`, or None if it can."""
    try:
        store, name = Store(address), f"{marker}-{secrets.token_hex(4)}"
        store.write(name, store.read(marker))
        store.remove([name])
    except OSError as error:
        return error.strerror or str(error)
    return None


def call(address: str, method: str, *arguments: Any) -> Any:
    return getattr(Store(address), method)(*arguments)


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
