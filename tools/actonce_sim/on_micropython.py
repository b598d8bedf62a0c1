"""The simulator's footing on MicroPython's unix port, which holds one running board at a time.

The board's volume becomes the root, as on an ESP32, and the host's files move to /host.
"""

import builtins
import io
import os
import socket
import sys

import tls
import vfs

from actonce_sim.flash import BLOCK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from actonce_sim.flash import Flash

print_exception = sys.print_exception  # type: ignore[attr-defined]
_installed: "list[Loader]" = []


def _move_host() -> "list[str]":
    def moved(path: str) -> str:
        if path.startswith(".frozen"):
            return path
        return "/host" + (path if path.startswith("/") else os.getcwd() + "/" + path)

    for module in sys.modules.values():
        if hasattr(module, "__path__"):
            module.__path__ = moved(module.__path__)  # type: ignore[assignment,arg-type]
    sys.path[:] = [moved(path) for path in sys.path]
    vfs.umount("/")
    vfs.mount(vfs.VfsPosix("/"), "/host")
    return sys.path[:]


_host = vfs.VfsPosix()
_host_path = _move_host()


def host_open(path: "str | int", mode: str) -> "Any":
    return _host.open(path, mode)


class _Device:
    def __init__(self, flash: "Flash") -> None:
        self._flash = flash
        self._epoch = flash.epoch

    def readblocks(self, block: int, buffer: bytearray, offset: int = 0) -> int:
        # A file left open at a cut is closed by the collector later, and must reach nothing.
        if self._epoch != self._flash.epoch:
            return -5
        buffer[:] = self._flash.read(block * BLOCK + offset, len(buffer))
        return 0

    def writeblocks(self, block: int, data: bytes, offset: int) -> int:
        if self._epoch != self._flash.epoch or self._flash.failing:
            return -5
        self._flash.program(block * BLOCK + offset, data)
        return 0

    def ioctl(self, op: int, block: int) -> int:
        if op == 6:
            if self._epoch != self._flash.epoch or self._flash.failing:
                return -5
            self._flash.erase(block)
        return self._flash.blocks if op == 4 else BLOCK if op == 5 else 0


def mount(flash: "Flash") -> "Any":
    device = _Device(flash)
    try:
        return vfs.VfsLfs2(device)
    except OSError:
        if not flash.blank():
            raise
    vfs.VfsLfs2.mkfs(device)
    return vfs.VfsLfs2(device)


class _Overlay:
    """Read-only files from RAM, as a filesystem."""

    def __init__(self, files: "dict[str, bytes]") -> None:
        self._files = files

    def mount(self, *_: object) -> None:
        pass

    umount = mount

    def stat(self, path: str) -> "tuple[int, ...]":
        if path not in self._files:
            raise OSError(2)
        return (0x8000,) + (0,) * 9

    def open(self, path: str, mode: str) -> "Any":
        self.stat(path)
        return io.BytesIO(self._files[path]) if "b" in mode else io.StringIO(self._files[path])  # type: ignore[arg-type]


class Loader:
    """Imports firmware with the fakes in place of the port's modules."""

    def __init__(self, fakes: "dict[str, Any]", paths: "list[str]", log: "Any") -> None:
        self._fakes = fakes
        self._paths = ["/host" + path for path in paths]
        self._log = log
        self._before: set[str] = set()
        self._print = print
        self._mounts: list[str] = []
        self.modules, self.path = sys.modules, sys.path
        make_way()

    def start(self, volume: "Any", overlay: "dict[str, bytes]", reload: bool) -> None:
        if reload or not _installed or _installed[0] is not self:
            make_way()
            _installed.append(self)
            for name in list(sys.modules):
                if name.split(".")[0] == "actonce":
                    del sys.modules[name]
            self._before = set(sys.modules)
            sys.modules.update(self._fakes)
            builtins.print = self._log
        self._unmount()
        self._mounts = ["/", "/app"] if overlay else ["/"]
        for point in self._mounts:
            vfs.mount(volume if point == "/" else _Overlay(overlay), point)
        os.chdir("/")
        sys.path[:] = ["", ".frozen", "/lib"] + self._paths

    def load(self, name: str) -> "Any":
        return __import__(name, None, None, ["_"])

    def run(self, source: str, scope: "dict[str, Any]") -> None:
        exec(source, scope)

    def _unmount(self) -> None:
        while self._mounts:
            vfs.umount(self._mounts.pop())

    def uninstall(self) -> None:
        self._unmount()
        for name in list(sys.modules):
            if name not in self._before:
                del sys.modules[name]
        builtins.print = self._print
        sys.path[:] = _host_path


def make_way() -> None:
    """Put the real modules, print() and sys.path back, until a board next starts."""
    while _installed:
        _installed.pop().uninstall()


def connect(host: str, port: int) -> "Any":
    sock = socket.socket()
    try:
        sock.settimeout(3)
        sock.connect(socket.getaddrinfo(host, port, socket.AF_INET)[0][-1])
    except OSError:
        sock.close()
        raise
    sock.setblocking(False)
    return sock


def wrap_tls(sock: "Any", host: str, ca: bytes, chain: "tuple[bytes, bytes] | None") -> "Any":
    context = tls.SSLContext(tls.PROTOCOL_TLS_CLIENT)
    context.verify_mode = tls.CERT_REQUIRED
    context.load_verify_locations(ca)
    if chain:
        context.load_cert_chain(*chain)
    return context.wrap_socket(sock, server_hostname=host, do_handshake_on_connect=False)
