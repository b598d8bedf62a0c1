"""The simulator's footing on CPython. Each board imports its own copy of the firmware."""

import builtins
import functools
import io
import socket
import ssl
import tempfile
import traceback
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from actonce_sim.littlefs_volume import Volume

mount = Volume
# Those of an ESP32's modules that behave well enough alike here. The rest must be faked.
_SHARED = {"array", "binascii", "collections", "gc", "hashlib", "io", "json", "re", "struct"}


def host_open(path: str | int, mode: str) -> Any:
    return open(path, mode, buffering=0)


def make_way() -> None:
    """Nothing global was replaced."""


def print_exception(error: BaseException, file: Any) -> None:
    traceback.print_exception(error, file=file)


@functools.cache
def _find(paths: tuple[str, ...], name: str) -> CodeType | None:
    for folder in paths:
        stem = Path(folder, *name.split("."))
        for file in (stem / "__init__.py", stem.with_suffix(".py")):
            if file.is_file():
                return compile(file.read_bytes(), file, "exec")
        if stem.is_dir():
            return compile("", stem, "exec")
    return None


class Loader:
    """Imports firmware with the fakes in place of the port's modules."""

    def __init__(self, fakes: dict[str, Any], paths: list[str], log: Any) -> None:
        self._fakes = fakes
        self._paths = tuple(paths)
        self._builtins = vars(builtins) | {"__import__": self._import, "print": log}
        self.modules: dict[str, Any] = {}
        self.path: list[str] = []

    def start(self, volume: Volume, overlay: dict[str, bytes], reload: bool) -> None:
        def board_open(path: str, mode: str = "r") -> Any:
            data = overlay.get(path[4:]) if path.startswith("/app/") else None
            if data is None:
                return volume.open(path, mode)
            return io.BytesIO(data) if "b" in mode else io.StringIO(data.decode())

        self._builtins["open"] = board_open
        self.path[:] = ["", ".frozen", "/lib"]
        if reload:
            self.modules.clear()

    def load(self, name: str) -> Any:
        if name in self._fakes:
            return self._fakes[name]
        if name.removeprefix("u") in _SHARED:
            return __import__(name.removeprefix("u"))
        if name not in self.modules:
            package, _, leaf = name.rpartition(".")
            parent = self.load(package) if package else None
            code = _find(self._paths, name)
            if code is None:
                raise ImportError(f"no module named '{name}' on the board")
            module = self.modules[name] = ModuleType(name)
            try:
                self.run(code, vars(module))
            except BaseException:
                del self.modules[name]
                raise
            if parent:
                setattr(parent, leaf, module)
        return self.modules[name]

    def run(self, source: str | CodeType, scope: dict[str, Any]) -> None:
        scope["__builtins__"] = self._builtins
        exec(source, scope)

    def _import(
        self, name: str, _g: Any = None, _l: Any = None, names: Any = (), _: int = 0
    ) -> Any:
        module = self.load(name)
        for leaf in names or ():
            if _find(self._paths, f"{name}.{leaf}"):
                self.load(f"{name}.{leaf}")
        return module if names else self.load(name.partition(".")[0])


class _Stream:
    """A socket that says None for "not now", as MicroPython's do."""

    def __init__(self, sock: socket.socket) -> None:
        self.sock = sock

    def read(self, size: int) -> Any:
        return self._try(self.sock.recv, size)

    def readinto(self, buffer: bytearray) -> Any:
        return self._try(self.sock.recv_into, buffer)

    def write(self, data: bytes) -> Any:
        return self._try(self.sock.send, data)

    def setsockopt(self, level: int, option: int, value: int) -> None:
        self.sock.setsockopt(level, option, value)

    def close(self) -> None:
        self.sock.close()

    def _try(self, call: Any, argument: object) -> Any:
        try:
            return call(argument)
        except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
            return None


def connect(host: str, port: int) -> _Stream:
    sock = socket.create_connection((host, port), 3)
    sock.setblocking(False)
    return _Stream(sock)


def wrap_tls(stream: _Stream, host: str, ca: bytes, chain: tuple[bytes, bytes] | None) -> _Stream:
    context = ssl.create_default_context(cadata=ca.decode() if b"-----BEGIN" in ca else ca)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # mbedTLS is not that strict
    if chain:
        with tempfile.NamedTemporaryFile() as file:  # ssl reads keys from files only
            file.write(b"\n".join(chain))
            file.flush()
            context.load_cert_chain(file.name)
    return _Stream(
        context.wrap_socket(stream.sock, server_hostname=host, do_handshake_on_connect=False)
    )
