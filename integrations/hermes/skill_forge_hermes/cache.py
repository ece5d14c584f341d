"""A gateway runs for months, so every per-chat and per-session map is bounded."""

import threading
from typing import Generic, TypeVar

Value = TypeVar("Value")
MAX_ENTRIES = 2000


class BoundedCache(Generic[Value]):
    """Keeps the MAX_ENTRIES most recently written entries."""

    def __init__(self) -> None:
        self._values: dict[str, Value] = {}
        self._lock = threading.Lock()

    def get(self, key: str) -> Value | None:
        return self._values.get(key)

    def put(self, key: str, value: Value) -> None:
        with self._lock:
            self._values.pop(key, None)
            self._values[key] = value
            if len(self._values) > MAX_ENTRIES:
                del self._values[next(iter(self._values))]
