"""The host's ways to a device. Each carries native frames, as dicts, and promises no delivery.

Each module here gives `add_arguments(parser)` for its own flags, and `open_link(args) -> Link`.
"""

from dataclasses import dataclass
from typing import Any, Protocol


@dataclass
class Message:
    device: str
    topic: str  # "events", "state" or "availability"; the last has the body {"online": bool}
    body: dict[str, Any]
    retained: bool = False


class Link(Protocol):
    def send(self, device: str, frame: dict[str, Any]) -> None:
        """Raises UsageError for a frame that this link can never carry."""

    def receive(self, timeout_s: float) -> Message | None: ...

    def close(self) -> None: ...
