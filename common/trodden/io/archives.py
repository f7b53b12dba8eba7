"""NumPy archives whose arrays can be mapped into memory, so that only what is used is read."""

import lzma
import math
import mmap
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike, NDArray

from trodden.errors import InputError
from trodden.io.checked_files import check_once

# A smaller archive is read, and checked, whole.
SMALLEST_MAPPED_BYTES = 2**27
_ALIGNMENT = 64
# A changed byte can call for any kind of compression or for a password, or make an array immense.
_FAULTS = (
    *(OSError, EOFError, ValueError, RuntimeError, MemoryError, OverflowError, SyntaxError),
    *(struct.error, tokenize.TokenError, zlib.error, lzma.LZMAError, zipfile.BadZipFile),
)
# In the zip format: a member's header up to its name, its 64-bit sizes, and a field of padding.
_HEADER, _ZIP64_BYTES = struct.Struct("<26xHH"), 20
_PADDING, _PADDING_ID = struct.Struct("<HH"), 0xD935


def write_arrays(path: Path, arrays: Mapping[str, ArrayLike]) -> None:
    """What `np.savez` writes, but with each array on a boundary that kernels can read it from."""
    path.unlink(missing_ok=True)  # Writing over it would change arrays that are mapped from it.
    with path.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            member = zipfile.ZipInfo(f"{name}.npy")
            fixed = _HEADER.size + len(member.filename.encode()) + _PADDING.size + _ZIP64_BYTES
            spare = -(file.tell() + fixed) % _ALIGNMENT
            member.extra = _PADDING.pack(_PADDING_ID, spare) + bytes(spare)
            with archive.open(member, "w", force_zip64=True) as stream:
                npy.write_array(stream, np.asarray(array), allow_pickle=False)


def read_arrays(
    path: Path, *, read_only: bool = False, whole: bool | None = None
) -> dict[str, NDArray[Any]]:
    """Any archive of plain arrays, read `whole` or mapped. By default a large one is mapped.

    A change to an array never reaches the file. Mapped arrays that are `read_only` do not count
    against a limit on memory, but a kernel would be compiled again for them.
    """
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            mapped = None
            if is_large(path) if whole is None else not whole:
                check_once(file.fileno(), partial(_check, archive))
                access = mmap.ACCESS_READ if read_only else mmap.ACCESS_COPY
                mapped = memoryview(mmap.mmap(file.fileno(), 0, access=access, trackfd=False))
            return {
                member.filename.removesuffix(".npy"): _array(archive, member, mapped)
                for member in archive.infolist()
            }
    except _FAULTS as error:
        raise damaged(path, error) from error


def is_large(path: Path) -> bool:
    """Whether an archive is mapped by default."""
    return path.stat().st_size >= SMALLEST_MAPPED_BYTES


def damaged(path: Path, error: Exception) -> InputError:
    """For an archive that does not hold what it should."""
    return InputError(f"{path} is missing or damaged ({error}). Restore it.")


def _check(archive: zipfile.ZipFile) -> None:
    if name := archive.testzip():
        raise ValueError(f"{name} fails its checksum")


def _array(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, whole: memoryview | None
) -> NDArray[Any]:
    with archive.open(member) as stream:
        if whole is not None and not member.compress_type and npy.read_magic(stream) == (1, 0):
            shape, is_transposed, kind = npy.read_array_header_1_0(stream)
            begin = member.header_offset + _HEADER.size
            begin += sum(_HEADER.unpack_from(whole, member.header_offset))
            if not (begin + stream.tell()) % _ALIGNMENT and not is_transposed:
                stored = whole[begin : begin + member.file_size]
                return np.frombuffer(stored, kind, math.prod(shape), stream.tell()).reshape(shape)
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)
