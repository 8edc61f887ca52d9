"""An array that grows at its end in amortised constant time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class Rows:
    def __init__(self, first: NDArray[Any]) -> None:
        self._room = self.array = first
        """The rows so far. A view, which the next `extend` may leave behind."""

    def extend(self, rows: NDArray[Any]) -> None:
        start, end = len(self.array), len(self.array) + len(rows)
        dtype = np.result_type(self._room, rows)
        if end > len(self._room) or dtype != self._room.dtype:
            self._room = np.empty((end + end // 2, *self._room.shape[1:]), dtype)
            self._room[:start] = self.array
        self._room[start:end] = rows
        self.array = self._room[:end]
