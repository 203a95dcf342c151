"""Passes pickled values through shared memory. One process writes them, and then another reads."""

import contextlib
import mmap
import os
import pickle
import struct
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

from ._pickling import ToCaller, ToWorker, main_globals

# The tuple holds a pickle, and then the offset and size of each of its out-of-band buffers.
Pickled = tuple[Any, ...]

# A buffer of this size or more is passed outside the pickle.
_OUT_OF_BAND_BYTES = 1 << 18

# Each record follows its length, and a length of zero follows the last.
_LENGTH = struct.Struct("Q")
_END = _LENGTH.pack(0)


def _write(fd: int, data: bytes | memoryview, offset: int) -> int:
    """Write all the data, and return the offset of its end. One call writes at most 2 GiB."""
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
    """Return False if an array, or any other view, still uses these pages."""
    try:
        pages.resize(size)
    except BufferError:
        return False
    return True


class RecordBuffer:
    """Holds a list of records in one anonymous file, and their out-of-band buffers in another.

    Each use overwrites the pages of the last, because a new page costs more than the copy into it.
    The pages are kept until trim().
    """

    def __init__(self, records: int, out_of_band: int, *, to_worker: bool = False) -> None:
        self.fds = self._records, self._out_of_band = records, out_of_band
        self._pickler_class = ToWorker if to_worker else ToCaller
        self._records_end = self._out_of_band_end = 0
        self._chunks: list[bytes] = []
        self._spans: list[tuple[int, int]] = []
        self._pickler: Any = None
        self._receive_pages: mmap.mmap | None = None
        self.packed = 0  # This counts the bytes pickled since the last rewind.
        self.moved = 0  # This counts the bytes written and read, until its user resets it.
        self.pinned: frozenset[str] = frozenset()  # These globals of __main__ are not pickled.

    @classmethod
    def create(cls, *, to_worker: bool = False) -> "RecordBuffer":
        return cls(os.memfd_create("berth"), os.memfd_create("berth"), to_worker=to_worker)

    def close(self) -> None:
        for fd in self.fds:
            os.close(fd)
        self._pickler = self._receive_pages = None

    def rewind(self) -> None:
        """Make the next record the first. Until it is written, the old ones can still be read."""
        if self._records_end + len(_END) >= mmap.PAGESIZE:
            self.clear()
        self._records_end = self._out_of_band_end = self.packed = 0
        self._pickler = None

    def clear(self) -> None:
        os.ftruncate(self._records, 0)

    def trim(self) -> None:
        """Give back all the memory. Neither process may be using the contents."""
        for fd in self.fds:
            os.ftruncate(fd, 0)
        self.drop_pages()

    def drop_pages(self) -> None:
        """Give back only the memory that is this process's own, which is safe at any time."""
        self._receive_pages = None

    def measure(self, value: object) -> int:
        """Return the number of bytes that pack() would take, without storing them."""
        sizes: list[int] = []
        self._new_pickler(lambda chunk: sizes.append(memoryview(chunk).nbytes)).dump(value)
        return sum(sizes)

    def pack(self, value: object) -> Pickled:
        """Pickle a value, so that it can be part of the next record."""
        pickler = self._pickler or self._start_pickler()
        try:
            pickler.dump(value)
            data = b"".join(self._chunks)
            self.packed += len(data)
            return data, *self._spans
        finally:
            pickler.clear_memo()
            self._chunks.clear()
            self._spans.clear()

    def unpack(self, pickled: Pickled) -> Any:
        try:
            if len(pickled) == 1:
                return pickle.loads(pickled[0])
            return pickle.loads(
                pickled[0], buffers=[self._read_out_of_band(*span) for span in pickled[1:]]
            )
        finally:
            if main_globals.saved:
                main_globals.restore()

    def append(self, record: object) -> None:
        """Write a record of plain values and results of pack()."""
        data = pickle.dumps(record, 5)
        framed = b"".join((_LENGTH.pack(len(data)), data, _END))
        self._records_end = _write(self._records, framed, self._records_end) - len(_END)
        self.moved += len(data)

    def read(self) -> Iterator[Any]:
        """Yield the records. While the writer is active, take only those known to be complete."""
        data = memoryview(os.pread(self._records, mmap.PAGESIZE, 0) or _END)
        if len(data) == mmap.PAGESIZE:
            data = memoryview(bytearray(os.fstat(self._records).st_size))
            _read(self._records, data, 0)
            self.moved += len(data)
        end = 0
        while length := _LENGTH.unpack_from(data, end)[0]:
            end += _LENGTH.size + length
            yield pickle.loads(data[end - length : end])

    def _new_pickler(self, write: Callable[[bytes], None], *out_of_band: object) -> Any:
        pickler = self._pickler_class(SimpleNamespace(write=write), 5, *out_of_band)
        pickler.pinned = self.pinned
        return pickler

    def _start_pickler(self) -> Any:
        self._pickler = self._new_pickler(self._chunks.append, self._write_out_of_band)
        return self._pickler

    def _write_out_of_band(self, buffer: pickle.PickleBuffer) -> bool:
        """Write out a large buffer. Return True for a small one, which stays in the pickle."""
        data = buffer.raw()
        if len(data) < _OUT_OF_BAND_BYTES:
            return True
        self._spans.append((self._out_of_band_end, len(data)))
        self._out_of_band_end = _write(self._out_of_band, data, self._out_of_band_end)
        self.packed += len(data)
        self.moved += len(data)
        return False

    def _read_out_of_band(self, offset: int, size: int) -> memoryview:
        """Copy a buffer out. Reuse the last buffer's pages if nothing refers to them any more."""
        if self._receive_pages is None or not _resize(self._receive_pages, size):
            self._receive_pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
            with contextlib.suppress(OSError):
                self._receive_pages.madvise(mmap.MADV_HUGEPAGE)
        view = memoryview(self._receive_pages)
        _read(self._out_of_band, view, offset)
        self.moved += size
        return view
