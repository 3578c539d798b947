"""Accounts for the memory that requests hold in the parent and that large jobs need in the workers."""

import mmap
from dataclasses import dataclass

from limbal.errors import Overloaded, TooLarge
from limbal.settings import MIB

MAX_HEAP_BUFFER_BYTES = MIB


@dataclass(slots=True)
class MemoryBudget:
    """`bytes_in_flight` counts uploads and unsent responses; `reserved_bytes` counts large jobs that are running."""

    max_bytes_in_flight: int
    max_total_bytes: int
    bytes_in_flight: int = 0
    reserved_bytes: int = 0

    def has_capacity(self, byte_count: int) -> bool:
        return self.bytes_in_flight + self.reserved_bytes + byte_count <= self.max_total_bytes


@dataclass(slots=True)
class Lease:
    """One request's bytes in flight. They count as they arrive, so an idle client holds nothing."""

    budget: MemoryBudget
    byte_count: int = 0

    def acquire(self, byte_count: int) -> None:
        budget = self.budget
        if budget.bytes_in_flight + byte_count > budget.max_bytes_in_flight or not budget.has_capacity(byte_count):
            if byte_count > budget.max_bytes_in_flight:
                raise TooLarge(f"The response exceeds max_bytes_in_flight={budget.max_bytes_in_flight:,}.")
            raise Overloaded("The memory for uploads and responses is in use.")
        budget.bytes_in_flight += byte_count
        self.byte_count += byte_count

    def release(self) -> None:
        self.budget.bytes_in_flight -= self.byte_count
        self.byte_count = 0


class ChunkBuffer:
    """Concatenates up to `capacity` bytes.

    A large buffer is an anonymous mapping, which takes memory only as it fills and returns all of it when freed.
    On the heap, a flood of large uploads took twice their size.
    """

    def __init__(self, capacity: int) -> None:
        self.size = 0
        self._chunks: list[bytes] = []
        self._mapping = mmap.mmap(-1, capacity, access=mmap.ACCESS_COPY) if capacity > MAX_HEAP_BUFFER_BYTES else None

    def append(self, chunk: bytes) -> None:
        self.size += len(chunk)
        if self._mapping is None:
            self._chunks.append(chunk)
        else:
            self._mapping.write(chunk)

    def get_view(self) -> memoryview:
        """The content. The view starts at offset 0 of its `obj`, which has a `find` method."""
        return memoryview(b"".join(self._chunks)) if self._mapping is None else memoryview(self._mapping)[: self.size]
