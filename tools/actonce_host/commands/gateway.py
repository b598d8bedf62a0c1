import argparse
import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from actonce_host import brokers, gateway, links
from actonce_host.client import duration_ms
from actonce_host.errors import UsageError
from actonce_host.links.mqtt import EVERY_DEVICE


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--db", type=Path, required=True, metavar="FILE", help="made if missing")
    add("--port", type=int, default=8080, dest="http_port", metavar="N", help="default: 8080")
    add("--host", default=brokers.LOOPBACK, help="the address to listen on (default: loopback)")
    add("--device", help="serve this one alone (default: all)")
    add("--attempts", type=int, default=0, metavar="N", help="default: 0, until answered")
    for flag, default, meaning in (
        ("--retry", "2s", "how long to wait for an answer"),
        ("--min-interval", "0", "the least time from a command to a device's next frame"),
        ("--awake", "0", "how long a device listens after it was heard; 0 is always"),
    ):
        text = f"{meaning} (default: {default})"
        add(flag, type=duration_ms, default=default, metavar="TIME", help=text)
    add("--no-time", action="store_true", help="leave time requests unanswered")
    links.add_arguments(parser, console=False)


def run(args: argparse.Namespace) -> int:
    gateway.require_extra()
    from actonce_host.gateway import server
    from actonce_host.gateway.api import Api
    from actonce_host.gateway.queue import Policy

    if args.attempts < 0 or not args.retry:
        raise UsageError("--attempts is 0 or more, and --retry is above 0")
    policy = Policy(args.retry, args.attempts or None, args.min_interval, args.awake)
    policy.presence, policy.tell_time = not args.radio, not args.no_time
    only_device = args.device
    if not args.device and not args.radio:
        args.device = EVERY_DEVICE
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with (
        server.open_queue(args.db, policy) as queue,
        closing(links.open_link(args)) as link,
        server.serving(Api(queue, only_device).app(), args.host, args.http_port) as url,
    ):
        print(f"panel at {url}/ and API at {url}/docs", flush=True)
        try:
            while True:
                server.pump(queue, link)
        except sqlite3.Error as error:
            raise UsageError(f"cannot use the database {args.db}: {error}") from None
