"""A board for real mpremote: MicroPython's unix port on a flash image, behind a pseudo-terminal.

The unix port exits where a board would reset, so a relay stands between the two and starts it
again. It also delivers Ctrl-C to a running program, and plays the watchdog, whose time is the
time that the traffic would take at 115200 baud.
"""

import json
import os
import select
import signal
import struct
import subprocess
import threading
import tty
from pathlib import Path

from actonce_host import resources
from actonce_sim.flash import BLOCK, Flash

_RAW_PROMPT = b"raw REPL; CTRL-B to exit\r\n>"


class ReplBoard:
    def __init__(
        self, folder, settings, image=None, machine="Generic ESP32 module with ESP32", version=None
    ):
        folder.mkdir(exist_ok=True)
        self.image, self.trace = folder / "flash.img", folder / "trace"
        self._changes, self._signals = folder / "changes", folder / "signals"
        self.image.write_bytes(image or b"\xff" * BLOCK * 256)
        for path in (Path(f"{self.image}.world"), self._changes, self._signals):
            path.touch()
        self._job = {
            "settings": settings, "paths": [str(resources.umqtt_folder())], "broker": None,
            "flash": str(self.image), "trace": str(self.trace), "faults": [], "files": {},
            "uarts": [], "deployed": True, "machine": machine, "version": version,
            "changes": str(self._changes), "signals": str(self._signals),
        }  # fmt: skip
        self.resets = self.bites = self.traffic = 0
        self.unplug_at = None  # the power and the port go after this many bytes of traffic
        self.tamper = lambda data: data  # may change what the host sends
        self.log = b""
        self._process = None
        self._ending = False

    def __enter__(self):
        self._host, self._port = os.openpty()
        tty.setraw(self._port)
        os.set_blocking(self._host, False)
        self.port = os.ttyname(self._port)
        self._start(cold=True)
        self._thread = threading.Thread(target=self._relay)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._ending = True
        self._thread.join()

    def changes(self):
        """Every program and erase so far, as (address, the bytes that it left)."""
        data, at = self._changes.read_bytes(), 0
        while at < len(data):
            address, size = struct.unpack_from("<II", data, at)
            yield address, data[at + 8 : at + 8 + size]
            at += 8 + size

    def edges(self):
        return [json.loads(line) for line in self.trace.read_text().splitlines()]

    def _stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            os.close(self._board)

    def _start(self, cold):
        self._stop()
        if cold:
            self._signals.write_bytes(b"")
            self._signal, self._starved_ms = None, 0
        self._board, far = os.openpty()
        tty.setraw(far)
        job = json.dumps(self._job | {"cold": cold})
        self._process = subprocess.Popen(
            resources.micropython("-i", str(Path(__file__).with_name("repl_board_main.py"))),
            env=resources.micropython_environment() | {"JOB": job},
            stdin=far, stdout=far, stderr=far,
        )  # fmt: skip
        os.close(far)
        self._running = True
        self._await(b"<running>")
        if not cold:
            self._await(b">>> ")
            os.write(self._board, b"\x01")
            self._await(_RAW_PROMPT)
            os.write(self._host, b"MPY: soft reboot\r\n" + _RAW_PROMPT)

    def _await(self, ending):
        seen = b""
        while not seen.endswith(ending):
            assert select.select([self._board], [], [], 60)[0], seen
            seen += os.read(self._board, 1)
        self.log += seen
        self._running = self._running and ending != b">>> "

    def _relay(self):
        try:
            while not self._ending and not (self.unplug_at and self.traffic >= self.unplug_at):
                self._turn(select.select([self._host, self._board], [], [], 0.02)[0])
        finally:
            self._stop()
            os.close(self._host)
            os.close(self._port)

    def _turn(self, ready):
        data = b""
        if self._board in ready:
            try:
                data = os.read(self._board, 4096)
            except OSError:
                return self._start(cold=False)
            if self._running:
                self.log += data
                self._running = not self.log.endswith(b">>> ")
            else:
                os.write(self._host, data)
        elif ready:
            data = self.tamper(os.read(self._host, 4096))
            if self._running and b"\x03" in data:
                self._process.send_signal(signal.SIGINT)
                self._await(b">>> ")
                data = data.partition(b"\x03")[2]
            os.write(self._board, data)
        self.traffic += len(data)
        self._watch(len(data) * 0.087)

    def _watch(self, passed_ms):
        try:
            latest = json.loads(self._signals.read_bytes())
        except ValueError:  # nothing yet, or in mid-write
            return
        self._starved_ms = self._starved_ms + passed_ms if latest == self._signal else 0
        self._signal = latest
        if latest == ["reset"] or self._starved_ms > latest[1]:
            self.bites += latest != ["reset"]
            self._start(cold=True)
            self.resets += 1


def files_of(image, top=""):
    """The files of an image, by path."""
    return read_tree(Flash(image=image).volume(), top)


def read_tree(volume, top):
    files = {}
    for name, kind, _, _ in volume.ilistdir(top or "/"):
        if kind == 0x4000:
            files |= read_tree(volume, f"{top}/{name}")
        else:
            with volume.open(f"{top}/{name}", "rb") as file:
                files[f"{top}/{name}"] = file.read()
    return files
