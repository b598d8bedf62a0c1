import argparse

from actonce_host import sending, talking


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id")
    parser.add_argument(
        "--expires-at",
        type=talking.deadline_ms,
        required=True,
        metavar="WHEN",
        help="the command's own deadline, as `send` printed it",
    )
    talking.add_arguments(parser, "60s")


def run(args: argparse.Namespace) -> int:
    frame = {"op": "cancel", "id": sending.checked_id(args.id), "expiresAt": args.expires_at}
    answer = talking.converse(
        args, lambda board: board.ask(frame, lambda event: talking.note(talking.describe(event)))
    )
    if not answer or "error" in answer:
        return talking.status(answer)
    if answer["state"] in sending.NOT_STARTED:
        return 0
    talking.note("Too late to cancel: it had started.")
    return talking.TOO_LATE
