import argparse
import shlex

from actonce_host import deployment, profile, repl


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The firmware stops meanwhile, with its outputs released."
    add = parser.add_argument
    add("profile", help="a file, or a board's name")
    add("--set", metavar="KEY=VALUE", action="extend", nargs="+", default=[], help="override a key")
    repl.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    chosen = profile.load(args.profile, args.set)
    chosen.warn()
    with repl.Repl(args.port, args.wait) as board:
        deployment.deploy(chosen, board, lambda line: print(line, flush=True))
    name = chosen.settings["device"]["name"]
    print(f"{name} is restarting.")
    if chosen.uses("console"):
        print(f"Try: actonce status --port {shlex.quote(args.port)}")
    return 0
