"""Fakes of an ESP32's `network`, `socket` and `tls`. They reach the broker and nothing else.

Faults: no-wifi, no-clock (the time server is silent) and zero-clock (it answers zero).
"""

import struct

from actonce_sim.chip import Module
from actonce_sim.runtime import runtime

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from actonce_sim.board import Board

FAULTS = ("no-wifi", "no-clock", "zero-clock")
# Names resolve to these labels, from a range kept for documentation. No packet goes to them.
_BROKER, _ELSEWHERE = "192.0.2.1", "192.0.2.2"


class TcpBroker:
    def __init__(self, host: str, port: int) -> None:
        self._address = host, port

    def accept(self) -> "Any":
        return runtime.connect(*self._address)


class _TimeServer:
    def __init__(self, network: "Network") -> None:
        self._network = network
        self._reply: bytes | None = None

    def write(self, request: bytes) -> int:
        board = self._network.board
        unix_us = board.time.unix_us() + 1000 * self._network.clock_error_ms
        stamp = struct.pack(
            "!II",
            (unix_us // 1000000 + 2208988800) & 0xFFFFFFFF,
            (unix_us % 1000000 << 32) // 1000000,
        )
        if "zero-clock" in board.world.faults:
            stamp = bytes(8)
        if "no-clock" not in board.world.faults:
            self._reply = b"\x24\x02" + bytes(22) + request[40:48] + stamp + stamp
        return len(request)

    def read(self, _: int) -> "bytes | None":
        reply, self._reply = self._reply, None
        return reply

    def close(self) -> None:
        pass


class Network:
    def __init__(self, board: "Board", broker: "Any") -> None:
        self.board = board
        self.broker = broker
        self.clock_error_ms = 0  # of the time server
        self.lookup_ms = 0  # how long a name lookup blocks
        self.lookups: list[int] = []  # when the last few were made, in Unix ms
        self.sockets: list[Socket] = []
        self._joined_ms: int | None = None
        self._retries = -1

    def modules(self) -> "dict[str, Any]":
        socket = Module(
            socket=lambda *args: Socket(self, *args), getaddrinfo=self._getaddrinfo,
            AF_INET=2, SOCK_STREAM=1, SOCK_DGRAM=2, IPPROTO_TCP=6, TCP_NODELAY=1,
        )  # fmt: skip
        network = self

        class WLAN:
            IF_STA, PM_NONE = 0, 0

            def __init__(self, interface: int) -> None:
                self.isconnected, self.connect = network.up, network.join
                self.disconnect = network.leave

            def active(self, on: bool) -> None:
                pass

            def config(self, reconnects: int = -1, pm: int = 1) -> None:
                network._retries = reconnects

        tls = Module(SSLContext=lambda _: _Context(self), PROTOCOL_TLS_CLIENT=0, CERT_REQUIRED=2)
        # umqtt.simple 1.3.4 asks for usocket, a name that 1.8.0 has dropped.
        return {"network": Module(WLAN=WLAN), "socket": socket, "usocket": socket, "tls": tls}

    def up(self) -> bool:
        if "no-wifi" in self.board.world.faults:
            if self._retries >= 0:
                self._joined_ms = None
            return False
        return self._joined_ms is not None and self.board.time.unix_ms() >= self._joined_ms

    def join(self, ssid: str, password: str) -> None:
        if self._joined_ms is not None:
            raise OSError("Wifi Internal Error")
        self._joined_ms = self.board.time.unix_ms() + 20

    def leave(self) -> None:
        self._joined_ms = None

    def reset(self) -> None:
        self.leave()
        self._retries = -1
        while self.sockets:
            self.sockets[0].close()

    def _getaddrinfo(self, host: str, port: int) -> "list[Any]":
        if not host.replace(".", "").isdigit():
            self.lookups = self.lookups[-99:] + [self.board.time.unix_ms()]
            self.board.time.spend_us(self.lookup_ms * 1000)
            if not self.up():
                raise OSError(-202)
            host = (
                _BROKER if host == self.board.settings.get("mqtt", {}).get("host") else _ELSEWHERE
            )
        return [(2, 1, 0, "", (host, port))]


class Socket:
    """Non-blocking only. As on the board, a failed connect shows on the next read or write."""

    def __init__(self, network: Network, family: int = 2, kind: int = 1) -> None:
        if len(network.sockets) >= 10:
            raise OSError(23)
        network.sockets.append(self)
        self._network = network
        self._kind = kind
        self._blocking = True
        self._nodelay = False
        self.peer: Any = None

    def setblocking(self, blocking: bool) -> None:
        self._blocking = blocking

    def setsockopt(self, level: int, option: int, value: int) -> None:
        self._nodelay = (level, option, value) == (6, 1, 1)

    def connect(self, address: "tuple[str, int]") -> None:
        if self._blocking:
            raise NotImplementedError("a blocking socket would stall the main loop")
        if self._kind == 2:
            self.peer = _TimeServer(self._network)
            return
        mqtt = self._network.board.settings.get("mqtt", {})
        if address[0] in (_BROKER, mqtt.get("host")) and self._network.broker:
            try:
                self.peer = self._network.broker.accept()
                self.peer.setsockopt(6, 1, int(self._nodelay))
            except OSError:
                pass
        raise OSError(119, "EINPROGRESS")

    def read(self, size: int) -> "Any":
        return self.peer.read(size) if self._reachable() else None

    def readinto(self, buffer: bytearray) -> "Any":
        return self.peer.readinto(buffer) if self._reachable() else None

    def write(self, data: bytes) -> "Any":
        # No write takes more than the send buffer holds.
        return self.peer.write(data[:5760]) if self._reachable() else None

    def close(self) -> None:
        if self in self._network.sockets:
            self._network.sockets.remove(self)
        if self.peer:
            self.peer.close()
        self.peer = None

    def _reachable(self) -> bool:
        self._network.board.require_power()
        if not self.peer:
            raise OSError(104, "ECONNRESET")
        return self._network.up()


class _Context:
    """Real TLS by the interpreter's library, after the checks that the board would fail."""

    def __init__(self, network: Network) -> None:
        self._board = network.board
        self._ca = b""
        self._chain: tuple[bytes, bytes] | None = None
        self.verify_mode = 2

    def load_verify_locations(self, ca: bytes) -> None:
        self._ca = ca

    def load_cert_chain(self, certificate: bytes, key: bytes) -> None:
        self._chain = certificate, key

    def wrap_socket(
        self, sock: Socket, server_hostname: str, do_handshake_on_connect: bool
    ) -> Socket:
        if self.verify_mode != 2 or do_handshake_on_connect:
            raise NotImplementedError("only verified, non-blocking TLS is simulated")
        if self._board.time.unix_us() - self._board.rtc_zero_us < 20 * 365 * 86400 * 1000000:
            raise ValueError("The certificate validity starts in the future")
        if sock.peer:
            sock.peer = runtime.wrap_tls(sock.peer, server_hostname, self._ca, self._chain)
        return sock
