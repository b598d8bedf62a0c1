"""Runs the measurements, and sets each against its target."""

import json
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from actonce_host import bundle, profile, resources
from actonce_host.bench import latency
from actonce_host.errors import UsageError
from actonce_host.profile import Profile


@dataclass
class Figure:
    key: str
    title: str
    value: float
    unit: str = ""
    baseline: float | None = None
    target: float | None = None
    more_is_better: bool = False

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        return self.value >= self.target if self.more_is_better else self.value <= self.target


def inside(name: str, chosen: Profile, folder: Path, commands: int = 0) -> Any:
    """Run one function of actonce_sim.measure on the files that a deployment would copy."""
    home = folder / chosen.path.stem
    if not home.exists():
        for path, data in bundle.build(chosen).items():
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            (home / path).write_bytes(data)
        for startup in bundle.STARTUP:
            shutil.copy(resources.STARTUP / startup, home)
    paths = [str(home), str(resources.umqtt_folder())]
    job = {"name": name, "settings": chosen.settings, "paths": paths, "commands": commands}
    # The collector scans the simulated flash too, so the heap is no larger than it must be.
    heap = "80M" if name == "scale" else "8M"
    done = subprocess.run(
        resources.micropython("-c", "from actonce_sim.measure import main; main()", heap=heap),
        env=resources.micropython_environment(),
        input=json.dumps(job) + "\n",
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise UsageError(f"the {name} measurement failed:\n{done.stdout}{done.stderr}")
    return json.loads(done.stdout)


def measure(folder: Path, commands: int, progress: Callable[[str], object]) -> list[Figure]:
    relay = profile.load("devkit-relay", ["console.enabled=false"])
    bench = profile.load("bench")

    def run(name: str, chosen: Profile) -> Any:
        progress(name)
        return inside(name, chosen, folder, commands)

    log, ours, idle = run("append_log", relay), run("endurance", relay), run("idle", bench)
    scale, flood = run("scale", relay), run("flood", bench)
    progress("latency")
    trip = latency.measure(bench, folder, min(commands, 200))
    ratios = {key: scale["5120"][key] / scale["512"][key] for key in scale["512"]}
    heap, edge_ms, echo_ms = ours["heap_kib"], log["frame_to_edge_ms"], trip["echo_ms"]

    def own(key: str, title: str, unit: str = "", target: float | None = None) -> Figure:
        return Figure(key, title, ours[key], unit, log.get(key), target, "wear" in key)

    return [
        own("erases_per_command", "Flash erases per command", "", 0.2),
        own("frame_to_edge_ms", "Modelled flash time, frame to edge, median", "ms", edge_ms / 10),
        own("frame_to_edge_worst_ms", "The same, at worst", "ms"),
        own("commands_to_wear_out", "Commands until a block has 100,000 erases", "", 20e6),
        own("needless_writes", "Writes for a duplicate, get, bad frame and reconnect", "", 0),
        Figure(
            "round_trip_ms",
            "Publish to confirmed, median",
            trip["firmware_ms"],
            "ms",
            echo_ms,
            echo_ms / 10,
        ),
        Figure("heap_kib", "Live heap", max(heap), "KiB", None, 64),
        Figure("heap_growth_kib", "Its growth over the run", heap[-1] - heap[0], "KiB", None, 0.5),
        Figure("idle_bytes", "Allocated by 1,000 idle steps", idle["bytes"], "B", None, 0),
        own("space_kib", "The journal's space", "KiB", 512),
        Figure(
            "tenfold_erases", "At ten times the capacity: erases", ratios["erases"], "x", None, 2
        ),
        Figure(
            "tenfold_flash_time", "The same: modelled flash time", ratios["flash_ms"], "x", None, 2
        ),
        Figure("tenfold_host_time", "The same: host time", ratios["host_ms"], "x", None, 2),
        own("boot_flash_ms", "Boot to ready, full journal: modelled flash time", "ms"),
        own("boot_host_ms", "The same: host time", "ms"),
        Figure(
            "sample_gap_ms", "Longest gap between samples in a flood", flood["longest_gap_ms"], "ms"
        ),
    ]
