"""Pickled values in shared memory, which one process writes and then another reads."""

import contextlib
import mmap
import os
import pickle
import struct
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from ._pickling import ToCaller, ToWorker, main_globals

# A pickle, then the offset and size of each buffer that was kept out of it.
Parcel = tuple[Any, ...]

_BULKY = 1 << 18

# Each record follows its length, and a length of zero follows the last.
_LENGTH = struct.Struct("Q")
_END = _LENGTH.pack(0)


def _write(fd: int, data: bytes | memoryview, offset: int) -> int:
    """Returns the offset of the end. The kernel moves at most 2 GiB in a call."""
    done = os.pwrite(fd, data, offset)
    while done < len(data):
        done += os.pwrite(fd, memoryview(data)[done:], offset + done)
    return offset + done


def _read(fd: int, into: memoryview, offset: int) -> None:
    done = 0
    while done < len(into):
        count = os.preadv(fd, [into[done:]], offset + done)
        if not count:
            raise EOFError("the shared memory ends before its contents do")
        done += count


def _resize(pages: mmap.mmap, size: int) -> bool:
    """Fails while an array, or any other view, is still made of these pages."""
    try:
        pages.resize(size)
    except BufferError:
        return False
    return True


class Spool:
    """A list of records in one anonymous file, and their large buffers in another.

    Pages are written over from use to use, as new ones cost more than the copy itself.
    """

    def __init__(self, records: int, bulk: int, *, to_worker: bool = False) -> None:
        self.fds = self._records, self._bulk = records, bulk
        self._pickler_class = ToWorker if to_worker else ToCaller
        self._records_end = self._bulk_end = 0
        self._pieces: list[bytes] = []
        self._places: list[tuple[int, int]] = []
        self._pickler: Any = None
        self._landing: mmap.mmap | None = None
        self.packed = 0  # bytes, since the rewind

    @classmethod
    def create(cls, *, to_worker: bool = False) -> "Spool":
        return cls(os.memfd_create("berth"), os.memfd_create("berth"), to_worker=to_worker)

    def close(self) -> None:
        for fd in self.fds:
            os.close(fd)
        self._pickler = self._landing = None

    def rewind(self) -> None:
        """Make the next record the first. Until it is written, the old ones can still be read."""
        if self._records_end + len(_END) >= mmap.PAGESIZE:
            self.clear()
        self._records_end = self._bulk_end = self.packed = 0
        self._pickler = None

    def clear(self) -> None:
        os.ftruncate(self._records, 0)

    def pack(self, value: object) -> Parcel:
        """Pickle a value, for a record that is yet to be appended."""
        pickler = self._pickler or self._start_pickler()
        try:
            pickler.dump(value)
            data = b"".join(self._pieces)
            self.packed += len(data)
            return data, *self._places
        finally:
            pickler.clear_memo()
            self._pieces.clear()
            self._places.clear()

    def unpack(self, parcel: Parcel) -> Any:
        try:
            if len(parcel) == 1:
                return pickle.loads(parcel[0])
            return pickle.loads(parcel[0], buffers=[self._fetch(*place) for place in parcel[1:]])
        finally:
            if main_globals.displaced:
                main_globals.restore()

    def append(self, record: object) -> None:
        """Write a record of plain values and parcels."""
        data = pickle.dumps(record, 5)
        framed = b"".join((_LENGTH.pack(len(data)), data, _END))
        self._records_end = _write(self._records, framed, self._records_end) - len(_END)

    def read(self) -> Iterator[Any]:
        """The records. While the writer is at work, take only those that it is known to be past."""
        data = memoryview(os.pread(self._records, mmap.PAGESIZE, 0) or _END)
        if len(data) == mmap.PAGESIZE:
            data = memoryview(bytearray(os.fstat(self._records).st_size))
            _read(self._records, data, 0)
        end = 0
        while length := _LENGTH.unpack_from(data, end)[0]:
            end += _LENGTH.size + length
            yield pickle.loads(data[end - length : end])

    def _start_pickler(self) -> Any:
        file = SimpleNamespace(write=self._pieces.append)
        self._pickler = self._pickler_class(file, 5, self._set_aside)
        return self._pickler

    def _set_aside(self, buffer: pickle.PickleBuffer) -> bool:
        """Returns whether the buffer is to stay in the pickle."""
        data = buffer.raw()
        if len(data) < _BULKY:
            return True
        self._places.append((self._bulk_end, len(data)))
        self._bulk_end = _write(self._bulk, data, self._bulk_end)
        self.packed += len(data)
        return False

    def _fetch(self, offset: int, size: int) -> memoryview:
        """Copy a buffer out, into the pages of the last one if nothing refers to those any more."""
        if self._landing is None or not _resize(self._landing, size):
            self._landing = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
            with contextlib.suppress(OSError):
                self._landing.madvise(mmap.MADV_HUGEPAGE)
        view = memoryview(self._landing)
        _read(self._bulk, view, offset)
        return view
