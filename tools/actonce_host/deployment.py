"""Replaces a board's firmware so that any interruption leaves the old version or the new one.

The new version is built in whichever of /app/a and /app/b is not in use, and read back. One rename
then makes it current: of /app/current or, on a board that had other firmware, of boot.py.
"""

import hashlib
import itertools
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from actonce_host import bundle, resources
from actonce_host.errors import UsageError
from actonce_host.profile import Profile
from actonce_host.repl import Repl

MICROPYTHON, MPY_VERSION = [1, 29], 6
_POINTER, _DRAFT = "/app/current", "/app/draft"
_SPARE_BLOCKS = 32  # for folders, and so that the journal can still write after an interruption
# boot.py and main.py cannot be replaced in one step, so this main.py serves either boot.py.
_BRIDGE = """\
# Left by an unfinished actonce deploy.
import sys

if sys.path[0].startswith("/app/"):
    from actonce.app import run

    run(sys.path[0])
elif {old!r}:
    exec(open({old!r}).read())
"""


@dataclass
class Survey:
    board: dict[str, Any] = field(default_factory=dict)
    digests: dict[str, str | None] = field(default_factory=dict)  # None for a folder
    texts: dict[str, str] = field(default_factory=dict)  # how a few files begin
    free_blocks: int = 0

    def hear(self, kind: str, value: Any) -> None:
        if kind == "file":
            self.digests[value[0]] = value[1]
        elif kind == "text":
            self.texts[value[0]] = bytes.fromhex(value[1]).decode(errors="replace")
        elif kind == "free":
            self.free_blocks = value


def deploy(profile: Profile, repl: Repl, say: Callable[[str], object]) -> None:
    files = bundle.build(profile)
    kib = sum(map(len, files.values())) // 1024
    say(f"Built {len(files)} files, {kib} KiB. Stopping the board.")
    found = Survey()

    def hear(kind: str, value: Any) -> None:
        if kind == "progress":
            say(value)
        elif kind == "corrupt":
            say(f"{value} did not read back as it was sent")
        elif kind != "board":
            found.hear(kind, value)
        elif not found.board:
            found.board = value

    starters = [f"/{name}" for name in bundle.STARTUP]
    paths = ["/app/a", "/app/b", "/app.py", "/app.mpy", "/before-actonce", *starters]
    try:
        repl.run("installer", [["exec", f"survey({paths}, {[_POINTER, *starters]})"]], hear)
    finally:  # the wrong board explains a failed survey better than the failure does
        if found.board:
            say(check_board(found.board, profile.settings["device"].get("chip", "esp32")))
    with tempfile.TemporaryDirectory() as scratch:
        plan = _Plan(found, Path(scratch))
        plan.install(files)
        if plan.commands:
            try:
                repl.run("installer", plan.commands, hear)
            except UsageError as error:
                raise UsageError(
                    f"{error}. It holds one whole version; deploy again to finish"
                ) from None
        say("The new version is in place." if plan.commands else "The board is up to date.")


def chip_of(machine: str) -> str:
    """From os.uname().machine, such as "ESP32C3 module with ESP32-C3"."""
    match = re.match(r"esp32([chps]\d+)?", machine.rpartition(" with ")[2].lower().replace("-", ""))
    return match[0] if match else machine


def check_board(board: dict[str, Any], chip: str) -> str:
    """Raises UsageError for a board that must be left alone. Returns what to tell the user."""
    version = ".".join(map(str, board["version"]))
    if board["version"][:2] < MICROPYTHON or board["mpy"] != MPY_VERSION:
        raise UsageError(f"the board has MicroPython {version}; flash 1.29 (docs/deploy.md)")
    if chip_of(board["machine"]) != chip:
        raise UsageError(
            f"the profile is for an {chip}, but the board is {board['machine']!r}: "
            "check --port, or mend device.chip and the pins"
        )
    if board["filesystem"] != "VfsLfs2":
        raise UsageError(
            "the board's filesystem is not LittleFS, so a power cut could tear the journal: "
            "erase the flash and install MicroPython again (docs/deploy.md)"
        )
    newer = " Only 1.29 is tested." if board["version"][:2] > MICROPYTHON else ""
    return f"Found MicroPython {version} on an {chip}.{newer}"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


class _Plan:
    """The mpremote commands that lead from what was found to the new version."""

    def __init__(self, found: Survey, scratch: Path) -> None:
        self._found, self._scratch = found, scratch
        self.commands: list[list[str]] = []

    def install(self, files: dict[str, bytes]) -> None:
        found = self._found
        ours = _POINTER in found.texts.get("/boot.py", "")
        if not ours and found.digests.keys() & {"/app.py", "/app.mpy"}:
            raise UsageError(
                "the folder /app would hide the board's app.py: remove that file first"
            )
        live, spare = (
            ("/app/b", "/app/a") if found.texts.get(_POINTER) != "a" else ("/app/a", "/app/b")
        )
        wanted = {name: _digest(data) for name, data in files.items()}
        if self._contents(live) != wanted or found.texts.get(_POINTER) != live[-1]:
            self._stage(files, live, spare)
            self._call("write", _DRAFT, spare[-1])
            self._commit(_digest(spare[-1].encode()), _POINTER)
            live, spare = spare, live
        boot, main = ((resources.STARTUP / name).read_bytes() for name in bundle.STARTUP)
        bridged = found.texts.get("/main.py", "").startswith(_BRIDGE.partition("\n")[0])
        old_main = "" if bridged else self._keep("/main.py", main)
        self._keep("/boot.py", boot)
        if not ours and not bridged:
            self._replace("/main.py", _BRIDGE.format(old=old_main).encode())
        self._replace("/boot.py", boot)
        self._replace("/main.py", main)
        if spare in found.digests:
            self._call("remove", spare)

    def _contents(self, folder: str) -> dict[str, str]:
        inside = {p: d for p, d in self._found.digests.items() if p.startswith(folder + "/")}
        return {path[len(folder) + 1 :]: digest for path, digest in inside.items() if digest}

    def _stage(self, files: dict[str, bytes], live: str, spare: str) -> None:
        staged, current = self._contents(spare), self._contents(live)
        folders = {str(parent) for name in files for parent in Path(name).parents}
        for path in self._found.digests:  # an earlier try may have left another profile's files
            name = path.removeprefix(spare + "/")
            if name != path and name not in (files if name in staged else folders):
                self._call("remove", path)
        missing = [name for name in files if staged.get(name) != _digest(files[name])]
        blocks = sum(len(files[name]) // 4088 + 1 for name in missing) + _SPARE_BLOCKS
        if blocks > self._found.free_blocks:
            short = 4 * (blocks - self._found.free_blocks)
            raise UsageError(f"the board needs {short} KiB more free flash; nothing was changed")
        changed = [name for name in missing if current.get(name) != _digest(files[name])]
        for name in missing:
            if name in changed:
                progress = f"[{changed.index(name) + 1}/{len(changed)}] {name}"
                self._send(files[name], f"{spare}/{name}", progress)
            else:
                self._call("copy", f"{live}/{name}", f"{spare}/{name}")
            self._call("verify", f"{spare}/{name}", _digest(files[name]))

    def _keep(self, path: str, new: bytes) -> str:
        """Copy a start-up file that is about to be replaced, and say where it went."""
        digest = self._found.digests.get(path)
        if not digest or digest == _digest(new):
            return ""
        names = (f"/before-actonce{path}{f'.{n}' if n else ''}" for n in itertools.count())
        backup = next(name for name in names if self._found.digests.get(name, digest) == digest)
        self._call("prepare", backup, f"The board's own {path[1:]} is kept as {backup}")
        self._call("copy", path, _DRAFT)
        self._commit(digest, backup)
        return backup

    def _replace(self, path: str, data: bytes) -> None:
        if self._found.digests.get(path) != _digest(data):
            self._send(data, _DRAFT, "")
            self._commit(_digest(data), path)

    def _commit(self, digest: str, path: str) -> None:
        self._call("verify", _DRAFT, digest)
        self._call("os.rename", _DRAFT, path)
        self._found.digests[path] = digest

    def _send(self, data: bytes, path: str, progress: str) -> None:
        local = self._scratch / str(len(self.commands))  # so no secret is on a command line
        local.write_bytes(data)
        self._call("prepare", path, progress)
        self.commands.append(["cp", "-f", str(local), f":{path}"])

    def _call(self, function: str, *arguments: str) -> None:
        self.commands.append(["exec", f"{function}({', '.join(map(repr, arguments))})"])
