import argparse

from actonce_host import sending, talking


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("channel", nargs="?", help="default: all. A named plain relay goes off too")
    parser.add_argument("--id", help="stop this command alone")
    talking.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    fields = {"channel": args.channel, "id": args.id and sending.checked_id(args.id)}
    return talking.status(talking.converse(args, lambda board: board.operate("stop", **fields)))
