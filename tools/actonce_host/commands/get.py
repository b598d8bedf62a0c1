import argparse

from actonce_host import sending, talking


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id")
    talking.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    frame = {"op": "get", "id": sending.checked_id(args.id)}
    return talking.status(talking.converse(args, lambda board: board.ask(frame)))
