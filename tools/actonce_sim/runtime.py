"""Picks the module that knows how this interpreter mounts LittleFS, imports and opens sockets."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

runtime: "Any" = __import__("actonce_sim.on_" + sys.implementation.name, None, None, ["_"])
