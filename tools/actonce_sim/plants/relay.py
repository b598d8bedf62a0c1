"""A plain relay. Faults: NAME:stuck (the contact ignores its coil), NAME:welded (it is closed)."""

from actonce_sim.plants import wire_contact

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from actonce_sim.board import Board

FAULTS = ("stuck", "welded")


class Contact:
    def __init__(self, board: "Board", name: str, closed: bool, delay_ms: int) -> None:
        self._world = board.world
        self._stuck, self._welded = name + ":stuck", name + ":welded"
        self._delay_ms = delay_ms
        self._was = self.heading = closed
        self._arrives_ms = 0

    def closed(self) -> bool:
        arrived = self._world.time.unix_ms() >= self._arrives_ms
        return self._welded in self._world.faults or (self.heading if arrived else self._was)

    def pull(self, closed: bool) -> None:
        if self._stuck not in self._world.faults:
            self._was, self.heading = self.closed(), closed
            self._arrives_ms = self._world.time.unix_ms() + self._delay_ms


def plant(
    board: "Board", name: str, config: "dict[str, Any]", options: "dict[str, Any]"
) -> Contact:
    contact = Contact(board, name, False, options.get("delay_ms", 0))
    board.world.coil(config["pin"], config.get("active_low", False), name, "coil", contact.pull)
    wire_contact(board.world, config, "feedback", contact.closed)
    return contact
