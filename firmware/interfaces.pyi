"""The shapes that drivers and fakes match without inheriting. Never copied to a board."""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

Document: TypeAlias = dict[str, Any]
Output: TypeAlias = Callable[[bool], object]  # True energises, whatever the pin's active level
Input: TypeAlias = Callable[[], bool]
Step: TypeAlias = Callable[[int], object]  # takes the uptime; truthy while more work is ready
Pause: TypeAlias = Callable[[], object]  # called often during long work, to watch a running motor

class Volume(Protocol):
    """A filesystem on which close() and rename() are atomic and durable, as LittleFS's are."""

    def open(self, path: str, mode: str, /) -> Any: ...
    def rename(self, old: str, new: str, /) -> object: ...
    def mkdir(self, path: str, /) -> object: ...

class Mirror(Protocol):
    """One integer kept outside the volume, to notice a journal that has gone missing."""

    def load(self) -> int | None: ...
    def store(self, identity: int, /) -> None: ...

class Motor(Protocol):
    def __call__(self, direction: int, /) -> None:
        """Run forward (1) or in reverse (-1), or release (0)."""

class PositionSensor(Protocol):
    calibrated: bool
    millivolts: int | None
    def read(self) -> int | None:
        """Micrometres (microvolts until calibrated), None for no new sample; ValueError if bad."""
