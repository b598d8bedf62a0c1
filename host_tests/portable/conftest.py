"""Runs every test in this folder twice: in this process, and on real MicroPython."""

import subprocess
from pathlib import Path

import pytest

from actonce_host import resources

TESTS = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def on_both_runtimes(runtime):
    return runtime


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if pyfuncitem.funcargs.get("on_both_runtimes") != "micropython":
        return None
    module, name = pyfuncitem.path.stem, pyfuncitem.originalname
    script = f"from portable.{module} import {name}; {name}()"
    done = subprocess.run(
        resources.micropython("-c", script, heap="64M"),
        env=resources.micropython_environment(TESTS),
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        pytest.fail(f"on MicroPython:\n{done.stdout}{done.stderr}", pytrace=False)
    return True
