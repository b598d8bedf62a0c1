import argparse

from actonce_host import sending, talking


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", help="the command that holds the channel: heldBy in `status`")
    talking.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    id = sending.checked_id(args.id)
    state = talking.converse(args, lambda board: board.operate("resolve", id=id))
    for name, channel in (state or {}).get("channels", {}).items():
        if channel.get("heldBy") is not None:
            talking.note(f"{name} is still held, by {channel['heldBy']}")
    return talking.status(state)
