"""Model files: a zip archive of a JSON header and ``.npy`` arrays, with no pickle."""

import json
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import sklearn

from m3 import __version__
from m3._core.checks import Array
from m3.io._arrays import read_array
from m3.io._codec import Encoder, decode
from m3.io.files import PathLike, replacing

FORMAT = 1
_HEADER = "m3.json"
# What zipfile, json, NumPy and the decoder raise on bytes that are not what was written.
_DAMAGE = (
    zipfile.BadZipFile,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    EOFError,
    OSError,
    RuntimeError,
)


def save(model: Any, path: PathLike) -> None:
    """Write a fitted estimator, or a `TableModel`, to `path`. The file appears whole or not at all.

    Most models keep their training rows, and so does the file.

    Raises
    ------
    ValueError
        If the model holds an object that the format cannot, such as a classifier from another library.

    Examples
    --------
    >>> import m3
    >>> path = getfixture("tmp_path") / "groups.m3"
    >>> m3.save(m3.KMeans(2, random_state=0).fit([[0.0], [1.0], [9.0]]), path)
    >>> m3.load(path).n_clusters
    2
    """
    encoder = Encoder()
    header = {
        "format": FORMAT,
        "m3": __version__,
        "scikit-learn": sklearn.__version__,
        "model": encoder.encode(model, type(model).__name__),
    }
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, allow_nan=False))
        for position, array in enumerate(encoder.arrays):
            with archive.open(zipfile.ZipInfo(f"{position}.npy"), "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)


def load(path: PathLike) -> Any:
    """Read what `save` or a command's ``--save`` wrote. No code from the file is run.

    Raises
    ------
    ValueError
        If the file is no model file, is damaged, or is in a newer format.
    """
    name = Path(path).name
    with Path(path).open("rb") as file:
        start = file.read(30 + len(_HEADER))  # a zip entry's name follows 30 bytes of other fields
        if not (start.startswith(b"PK") and start.endswith(_HEADER.encode())):
            raise ValueError(f"{name} is not an m3 model file. Make one with m3.save or --save.")
        try:
            with zipfile.ZipFile(file) as archive:
                _check_sizes(archive, Path(path).stat().st_size)
                header = json.loads(archive.read(_HEADER))
                if header["format"] <= FORMAT:
                    return decode(header["model"], cache(lambda position: _read_array(archive, position)))
        except _DAMAGE as error:
            raise ValueError(f"The model file {name} is damaged: {error}. Get a fresh copy.") from error
    raise ValueError(
        f"{name} was saved by m3 {header.get('m3')} in format {header['format']}, and m3 {__version__} "
        f"reads up to format {FORMAT}. Upgrade m3."
    )


def _check_sizes(archive: zipfile.ZipFile, file_size: int) -> None:
    """The checksums need no pass of their own: zipfile checks each part as it is read."""
    parts = archive.infolist()
    if any(part.compress_type for part in parts) or sum(part.file_size for part in parts) > file_size:
        raise ValueError("its parts are compressed or claim more bytes than it has")


def _read_array(archive: zipfile.ZipFile, position: int) -> Array:
    return read_array(archive.read(f"{position}.npy"), f"{position}.npy")
