"""Models of what is wired to the board.

The module named after a channel's kind gives `plant(board, name, config, options)`, and the one
named after a profile section gives `attach(board, config)`. `options` is the profile's [sim.NAME].
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from actonce_sim.world import World


def wire_contact(
    world: "World", config: "dict[str, Any]", prefix: str, closed: "Callable[[], bool]"
) -> None:
    """Connect `prefix`_pin, if the channel has it."""
    active_low = config.get(prefix + "_active_low", False)
    if prefix + "_pin" in config:
        world.inputs[config[prefix + "_pin"]] = lambda: int(closed() != active_low)
