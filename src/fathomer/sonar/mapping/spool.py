"""Keeping many fans without keeping them in memory."""

import os
import pickle
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Self

import cv2

from fathomer.sonar.recordings.fan import Fan


class FanSpool(Mapping[int, Fan]):
    """Fans by number, compressed, in a temporary file that lasts for a `with` block."""

    def __enter__(self) -> Self:
        self._file = tempfile.TemporaryFile()
        self._offsets: dict[int, int] = {}
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __setitem__(self, number: int, fan: Fan) -> None:
        self._offsets[number] = self._file.seek(0, os.SEEK_END)
        _, png = cv2.imencode(".png", fan.image)
        pickle.dump(replace(fan, image=png), self._file)

    def __getitem__(self, number: int) -> Fan:
        self._file.seek(self._offsets[number])
        packed = pickle.load(self._file)
        return replace(packed, image=cv2.imdecode(packed.image, cv2.IMREAD_GRAYSCALE))

    def __iter__(self) -> Iterator[int]:
        return iter(self._offsets)

    def __len__(self) -> int:
        return len(self._offsets)
