"""The operations by which an operator puts a board back to work. Nothing may be running."""

from actonce import envelope
from actonce.record import FrameError, Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from actonce.controller import Controller
    from interfaces import Document


def resolve(controller: "Controller", fields: "Document", channel: "str | None") -> None:
    """Where the ID holds nothing, this is a repeat or too late, and the state shows which."""
    id = str(envelope.command_id(fields))
    controller.journal.check()
    for name, facts in controller.journal.channels.items():
        named = facts[1] and str(facts[1][1]) == id and channel in (None, name)
        if named and not controller.note(name, None, facts[2]):
            raise FrameError("not_recorded", "the flash write failed")


def reset_journal(controller: "Controller", fields: "Document") -> None:
    from actonce.recovery import reset

    latest = Record("", "", fields.get("horizon") and envelope.unix_ms(fields, "horizon"))
    if type(latest.expires_ms) is not int:
        raise envelope.malformed("horizon is required: the latest deadline issued, or 0")
    old = controller.journal
    if envelope.name(fields, "boot") != old.boot_name():
        raise FrameError("conflict", "boot is not the current one")
    controller.check_distance(latest)
    held = [channel.name for channel in controller.channels if channel.hold]
    old.interrupted = controller.active
    interval = controller.clock.interval()
    known_ms = max(latest.rank(), interval[1] if interval else 0)
    farthest_ms = known_ms + 2592000000 if known_ms else 1 << 48
    try:
        controller.journal = reset(old, controller.reached | {"": latest.rank()}, held, farthest_ms)
    except OSError:
        # The new identity may be on flash already, so the old one must not be written to.
        old.check("reset_journal could not write to flash")
    controller.active = None
    controller.changes += 1
    controller.dismiss_all(FrameError("not_recorded", "the journal was reset"))
