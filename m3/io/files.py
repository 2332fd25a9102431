"""Bytes and text in, and files out that appear whole or not at all."""

import gzip
import io
import os
import secrets
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, TypeAlias

import chardet

from m3.io import limits

PathLike: TypeAlias = str | os.PathLike[str]

# Tables are nearly all ASCII, which is too little to tell one single-byte code page from another.
_DETECTED = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030"]
_CHUNK_BYTES = 2**24


def display_name(path: PathLike) -> str:
    """What messages call a file."""
    return "standard input" if str(path) == "-" else Path(path).name


def format_suffix(path: PathLike) -> str:
    """The extension that tells the format: ``.csv`` for ``TABLE.CSV.gz``."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def read_bytes(path: PathLike) -> bytes:
    """The contents of a file, or of standard input for ``-``; unpacked, if they are gzip."""
    name = display_name(path)
    if str(path) != "-" and Path(path).is_file():
        limits.check_bytes(name, Path(path).stat().st_size)
        data = Path(path).read_bytes()
    else:  # a stream's size is not known beforehand
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else Path(path).open("rb") as file:
            data = b"".join(_chunks(file, name))
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        if len(data) * limits.GZIP_RATIO > limits.MAX_BYTES:  # it might be too large: count before keeping
            for _ in _chunks(gzip.open(io.BytesIO(data)), name):  # noqa: SIM115
                pass
        return gzip.decompress(data)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{name} is a damaged gzip file ({error}). Get a fresh copy.") from error


def _chunks(file: IO[bytes] | gzip.GzipFile, name: str) -> Iterator[bytes]:
    size = 0
    while chunk := file.read(_CHUNK_BYTES):
        size += len(chunk)
        limits.check_bytes(name, size)
        yield chunk


def decode(data: bytes, name: str, encoding: str | None, notes: list[str]) -> str:
    """The text in `data`. An encoding that is neither given nor Unicode gets a remark in `notes`."""
    used = encoding or chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_DETECTED)["encoding"]
    if used is None:
        raise ValueError(f"{name} does not look like text. If it is, name its encoding with --encoding.")
    try:
        text = data.decode(used)
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"Cannot read {name} as {used} ({error}). Name its encoding with --encoding."
        ) from error
    if encoding is None and not used.lower().startswith("utf") and not text.isascii():
        notes.append(f"Read {name} as {used}. If its letters look wrong, name another with --encoding.")
    return text.removeprefix("\N{BYTE ORDER MARK}").replace("\0", "")


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """The text of a file, a gzip file or standard input (``-``)."""
    return decode(read_bytes(path), display_name(path), encoding, [])


def draft_name(path: PathLike) -> str:
    """A hidden name that ends in the target's, so that writers which go by the extension still work."""
    return f".{secrets.token_hex(4)}-{Path(path).name}"


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` only if the block succeeds."""
    if Path(path).exists() and not Path(path).is_file():  # a device or a pipe is written to, never replaced
        yield Path(path)
        return
    target = Path(path).resolve()
    draft = target.with_name(draft_name(path))
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    try:
        if target.exists():
            shutil.copymode(target, draft)  # a private file stays private
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
