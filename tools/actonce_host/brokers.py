"""Brokers on loopback, for the simulator, the demo, the benchmark and the tests."""

import asyncio
import logging
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from actonce_host import resources
from actonce_host.errors import UsageError

LOOPBACK = "127.0.0.1"


def address(text: str) -> tuple[str, int]:
    """HOST or HOST:PORT, as --broker takes it."""
    host, colon, port = text.strip().removeprefix("mqtt://").partition(":")
    if not host or (colon and not (port.isdecimal() and 0 < int(port) < 65536)):
        raise UsageError(f"a broker is HOST:PORT, such as 127.0.0.1:1883, not {text!r}")
    return host, int(port or 1883)


def free_port(preferred: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, preferred))
        except OSError:
            probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


def start_embedded(preferred_port: int = 0) -> tuple[str, int]:
    """An amqtt broker that lives as long as this process."""
    from amqtt.broker import Broker

    for name in ("amqtt", "transitions", "asyncio"):  # they report each power cut as an error
        logging.getLogger(name).setLevel(logging.CRITICAL)
    port = free_port(preferred_port)
    config = {
        "listeners": {"default": {"type": "tcp", "bind": f"{LOOPBACK}:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }

    async def start() -> Broker:
        broker = Broker(config)
        await broker.start()
        return broker

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    asyncio.run_coroutine_threadsafe(start(), loop).result(20)
    return LOOPBACK, port


@contextmanager
def mosquitto(folder: Path, port: int = 0, options: str = "allow_anonymous true") -> Iterator[int]:
    """Real Mosquitto, with its configuration and log in `folder`. Yields its port."""
    port = port or free_port()
    config = folder / f"mosquitto-{port}.conf"
    # `user root` only keeps a broker that root started from switching to another account.
    config.write_text(f"user root\nset_tcp_nodelay true\nlistener {port} {LOOPBACK}\n{options}\n")
    log = config.with_suffix(".log")
    with log.open("ab") as file:
        command = [resources.program("mosquitto"), "-c", str(config)]
        process = subprocess.Popen(command, stdout=file, stderr=file)
    try:
        deadline = time.monotonic() + 20
        while not _listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise UsageError(f"Mosquitto did not start: {log.read_text()}")
            time.sleep(0.02)
        yield port
    finally:
        process.kill()
        process.wait()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
