import argparse

from actonce_host import talking


def configure(parser: argparse.ArgumentParser) -> None:
    talking.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    # It asks, since the ages in a retained document stopped counting when it was published.
    return talking.status(talking.converse(args, lambda board: board.operate("state")))
