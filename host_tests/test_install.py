"""The package works away from the checkout, and the benchmark's counts hold."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from actonce_host import profile
from actonce_host.bench import figures

TOP = Path(__file__).parents[1]


def test_a_built_wheel_runs_the_demo_and_holds_no_secrets(tmp_path):
    source, target = tmp_path / "source", tmp_path / "site"
    shutil.copytree(TOP, source, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    shutil.copy(TOP / ".gitignore", source)
    (source / "boards/lock.secrets.toml").write_text("[wifi]\npassword = 'hunter22'\n")
    build = [sys.executable, "-m", "pip", "-q", "install", "--no-deps", "--target", target, source]
    subprocess.run(build, check=True)
    assert [path.name for path in target.rglob("lock*.toml") if "boards" in path.parts] == [
        "lock.toml"
    ]
    # -S leaves out the link to the checkout; the dependencies come from this environment.
    path = os.pathsep.join([str(target), sysconfig.get_path("purelib")])
    done = subprocess.run(
        [sys.executable, "-S", "-m", "actonce_host", "demo"],
        env=os.environ | {"PYTHONPATH": path},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "unknown" in done.stdout, done.stdout + done.stderr


def test_wear_stays_a_small_part_of_an_append_logs(tmp_path):
    relay = profile.load("devkit-relay", ["console.enabled=false"])
    ours, log = (figures.inside(name, relay, tmp_path, 320) for name in ("endurance", "append_log"))
    assert ours["erases_per_command"] <= log["erases_per_command"] / 10
    assert ours["needless_writes"] == 0
