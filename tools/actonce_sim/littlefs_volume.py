"""littlefs-python behind the methods of MicroPython's VfsLfs2, with an ESP32's geometry."""

import os
from collections.abc import Callable, Iterator
from typing import Any

from littlefs import LittleFSError, lfs

from actonce_sim.flash import BLOCK, Flash, PowerCut


class _Device:
    """Exceptions cannot cross LittleFS's C code here, so a cut is an I/O error until it returns."""

    def __init__(self, flash: Flash) -> None:
        self.flash = flash
        self.epoch = flash.epoch
        self.refused = False  # a write has failed since the volume was mounted

    def read(self, _: object, block: int, offset: int, size: int) -> bytearray:
        return self.flash.read(block * BLOCK + offset, size)

    def prog(self, _: object, block: int, offset: int, data: bytes) -> int:
        return self._change(self.flash.program, block * BLOCK + offset, data)

    def erase(self, _: object, block: int) -> int:
        return self._change(self.flash.erase, block)

    def sync(self, _: object) -> int:
        return 0

    def _change(self, operation: Callable[..., None], *args: object) -> int:
        if self.epoch != self.flash.epoch or self.flash.failing:
            self.refused = True
            return -5
        try:
            operation(*args)
        except PowerCut:
            return -5
        return 0


class Volume:
    def __init__(self, flash: Flash) -> None:
        self._device = _Device(flash)
        context: Any = self._device
        self._config = lfs.LFSConfig(
            context,
            block_size=BLOCK,
            block_count=flash.blocks,
            read_size=32,
            prog_size=32,
            cache_size=128,
            lookahead_size=32,
            block_cycles=100,
        )
        self._fs = lfs.LFSFilesystem()
        self.open_handles = 0
        try:
            self.call(lfs.mount, self._config)
        except OSError:
            if not flash.blank():
                raise
            self.call(lfs.format, self._config)
            self.call(lfs.mount, self._config)

    def call(self, function: Callable[..., Any], *args: object) -> Any:
        try:
            if self._device.refused and not self.open_handles:
                # A failed write stays in LittleFS's cache. MicroPython's build carries on, but
                # this one has assertions, and would abort the process at the next write.
                self._device.refused = False
                lfs.unmount(self._fs)
                lfs.mount(self._fs, self._config)
            return function(self._fs, *args)
        except LittleFSError as error:
            raise OSError(-error.code, os.strerror(-error.code)) from None
        finally:
            if self._device.epoch != self._device.flash.epoch:
                raise PowerCut

    def open(self, path: str, mode: str = "r") -> "File":
        return File(self, self.call(lfs.file_open, path, mode.replace("t", "")), "b" in mode)

    def mkdir(self, path: str) -> None:
        self.call(lfs.mkdir, path)

    def remove(self, path: str) -> None:
        self.call(lfs.remove, path)

    rmdir = remove

    def rename(self, old: str, new: str) -> None:
        self.call(lfs.rename, old, new)

    def stat(self, path: str) -> tuple[int, ...]:
        info = self.call(lfs.stat, path)
        return (0x4000 if info.type == 2 else 0x8000, 0, 0, 0, 0, 0, info.size, 0, 0, 0)

    def statvfs(self, _: str) -> tuple[int, ...]:
        blocks = self._device.flash.blocks
        free = blocks - self.call(lfs.fs_size)
        return (BLOCK, BLOCK, blocks, free, free, 0, 0, 0, 0, 255)

    def ilistdir(self, path: str = "/") -> Iterator[tuple[str, int, int, int]]:
        handle = self.call(lfs.dir_open, path)
        try:
            entries = list(iter(lambda: self.call(lfs.dir_read, handle), None))
        finally:
            self.call(lfs.dir_close, handle)
        for info in entries[2:]:  # after "." and ".."
            yield info.name, 0x4000 if info.type == 2 else 0x8000, 0, info.size

    def listdir(self, path: str = "/") -> list[str]:
        return [entry[0] for entry in self.ilistdir(path)]


class File:
    def __init__(self, volume: Volume, handle: object, binary: bool) -> None:
        self._volume = volume
        volume.open_handles += 1
        self._call = volume.call
        self._handle: object | None = handle
        self._binary = binary

    def read(self, size: int = -1) -> Any:
        data = self._call(lfs.file_read, self._handle, self._size() if size < 0 else size)
        return data if self._binary else data.decode()

    def write(self, data: Any) -> Any:
        raw = data.encode() if isinstance(data, str) else bytes(data)
        return self._call(lfs.file_write, self._handle, raw)

    def seek(self, offset: int, whence: int = 0) -> Any:
        return self._call(lfs.file_seek, self._handle, offset, whence)

    def flush(self) -> None:
        self._call(lfs.file_sync, self._handle)

    def close(self) -> None:
        handle, self._handle = self._handle, None
        if handle:
            try:
                self._call(lfs.file_close, handle)
            finally:
                self._volume.open_handles -= 1

    def _size(self) -> Any:
        return self._call(lfs.file_size, self._handle)

    def __enter__(self) -> "File":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:  # LittleFS keeps a pointer to every file that is open
        try:
            self.close()
        except (OSError, PowerCut):
            pass
