"""Keeping many frames without keeping them in memory."""

import os
import pickle
import tempfile
from collections.abc import Iterator, Mapping
from typing import Self, TypeVar

T = TypeVar("T")


class Spool(Mapping[int, T]):
    """Values by number, in a temporary file that only this process can reach. Each read gives a new copy.

    >>> with Spool() as spool:
    ...     spool[7] = "a frame"
    ...     dict(spool)
    {7: 'a frame'}
    """

    def __enter__(self) -> Self:
        self._file = tempfile.TemporaryFile()
        self._offsets: dict[int, int] = {}
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __setitem__(self, number: int, value: T) -> None:
        self._offsets[number] = self._file.seek(0, os.SEEK_END)
        pickle.dump(value, self._file)

    def __getitem__(self, number: int) -> T:
        self._file.seek(self._offsets[number])
        return pickle.load(self._file)

    def __iter__(self) -> Iterator[int]:
        return iter(self._offsets)

    def __len__(self) -> int:
        return len(self._offsets)
