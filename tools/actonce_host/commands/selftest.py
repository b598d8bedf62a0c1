import argparse
import json
import sys
from collections.abc import Callable
from typing import Any

from actonce import __version__
from actonce_host import deployment, repl


def _spans(us: list[int]) -> str:
    return f"median {us[0] / 1000:.1f} ms, longest {us[1] / 1000:.1f} ms"


def _kib(count: int) -> str:
    return f"{count // 1024} KiB"


# By the board's name for it: a label, how to show it, what is expected, and the test of that.
CHECKS: dict[str, tuple[str, Callable[[Any], str], str, Callable[[Any], bool]]] = {
    "version": (
        "MicroPython",
        lambda v: ".".join(map(str, v)),
        "1.29 or later",
        lambda v: v[:2] >= deployment.MICROPYTHON,
    ),
    "filesystem": ("Filesystem", str, "VfsLfs2", lambda v: v == "VfsLfs2"),
    "block": ("Block size", str, "4096", lambda v: v == 4096),
    "free": ("Free flash", _kib, "512 KiB or more", lambda v: v >= 512 << 10),
    "small": ("96-byte write", _spans, "at most 1 s", lambda v: v[1] <= 1_000_000),
    "large": ("4000-byte write", _spans, "at most 2 s", lambda v: v[1] <= 2_000_000),
    "rename": ("Rename replaces", str, "True", bool),
    "nvs": ("NVS write", _spans, "at most 1 s", lambda v: v[1] <= 1_000_000),
    "nvs_missing": (
        "Missing NVS key",
        lambda v: f"error {v:#x}",
        "-0x1102",
        lambda v: v == -0x1102,
    ),
    "heap": ("Free heap", _kib, "96 KiB or more", lambda v: v >= 96 << 10),
    "collect": ("Collection", _spans, "at most 100 ms", lambda v: v[1] <= 100_000),
    "period": (
        "Tick period",
        lambda v: f"2**{v.bit_length() - 1} ms",
        "2**30",
        lambda v: v == 1 << 30,
    ),
    "epoch": ("Epoch", str, "2000", lambda v: v == 2000),
    "second": (
        "One second",
        lambda v: f"{v[0]} ms of ticks, {v[1]} ms of clock",
        "1000 or more, within 20 ms of each other",
        lambda v: v[0] >= 999 and abs(v[0] - v[1]) <= 20,
    ),
    "umqtt": ("umqtt.simple", lambda _: "imports", "frozen in", bool),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "The firmware stops meanwhile, with its outputs released. Exit status 1: a check failed."
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    repl.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    measured: dict[str, Any] = {}
    raised: dict[str, str] = {}

    def hear(kind: str, value: Any) -> None:
        if kind == "board":
            measured.update(value)
        elif kind in ("measured", "raised"):
            (measured if kind == "measured" else raised)[value[0]] = value[1]

    print("Stopping the board and measuring it.", file=sys.stderr)
    with repl.Repl(args.port, args.wait) as board:
        board.run("selftest", [["exec", "measure()"]], hear)
    checks = {}
    lines = [f"actonce {__version__} selftest: {measured['machine']}"]
    for name, (label, show, expected, test) in CHECKS.items():
        ok = name in measured and test(measured[name])
        checks[name] = {"ok": ok, "value": measured.get(name), "error": raised.get(name)}
        found = show(measured[name]) if name in measured else raised.get(name, "not measured")
        lines.append(
            f"{'ok' if ok else 'FAIL':4}  {label:16} {found}" + (not ok) * f" (expected {expected})"
        )
    report = {"actonce": __version__, "machine": measured["machine"], "checks": checks}
    print(json.dumps(report) if args.json else "\n".join(lines))
    return 0 if all(check["ok"] for check in checks.values()) else 1
