"""From a broker's name to a subscribed session."""

import socket
from errno import EINPROGRESS  # `errno.X` is folded to the compiling port's number

from actonce.links.guard import Guard, Pending

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from typing import Any


def dial(
    client: "Any", host: str, tls: "Any", topics: "list[bytes]"
) -> "Generator[bool, tuple[int, bytes], None]":
    """Send it each packet but PUBLISH. It yields True once every topic is subscribed."""
    address = socket.getaddrinfo(host, client.port)[0][-1]
    sock = socket.socket()
    guard = client.guard = Guard(sock)
    sock.setblocking(False)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    try:
        sock.connect(address)
    except OSError as error:
        if error.errno != EINPROGRESS:
            raise
    if tls:
        guard.socket = tls(sock)
    client.server = address[0]  # it looks this up again, which for a number is instant
    _request(client.connect, False)
    header, body = yield False
    if header != 0x20 or len(body) != 2:
        raise OSError("not an MQTT broker")
    if body[1]:
        raise OSError("refused: " + ("check user and password" if body[1] > 3 else "unavailable"))
    guard.accepted = True
    # Always subscribe: the broker may have lost the session, or the profile has changed.
    client.pid = 0
    for topic in topics:
        _request(client.subscribe, topic, 1)
    unanswered = len(topics)
    while True:
        header, body = yield not unanswered
        if header == 0x90:
            if len(body) != 3 or body[2] > 1:
                raise OSError("subscription refused: check the broker's ACL")
            unanswered -= 1


def _request(method: "Callable[..., object]", *args: object) -> None:
    try:
        method(*args)
    except Pending:
        pass
