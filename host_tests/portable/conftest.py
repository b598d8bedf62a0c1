"""Runs every test in this folder twice: in this process, and on real MicroPython.

Either way, whatever a board publishes is held against the protocol's schema.
"""

import subprocess
from pathlib import Path

import pytest

import traffic
from actonce_host import resources
from actonce_sim import FakeBroker

_SCRIPT = """
import sys
from actonce_sim import FakeBroker
def tapped(broker, topic, payload, retain, take=FakeBroker.take):
    sys.stderr.write("%s %s\\n" % (topic, payload.hex()))
    take(broker, topic, payload, retain)
FakeBroker.take = tapped
from portable.{module} import {name}
try:
    {name}()
except BaseException as error:
    sys.print_exception(error, sys.stdout)
    sys.exit(1)
"""


@pytest.fixture(autouse=True)
def on_both_runtimes(runtime, monkeypatch):
    def tapped(broker, topic, payload, retain, take=FakeBroker.take):
        traffic.check(topic, payload)
        take(broker, topic, payload, retain)

    monkeypatch.setattr(FakeBroker, "take", tapped)
    return runtime


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if pyfuncitem.funcargs.get("on_both_runtimes") != "micropython":
        return None
    script = _SCRIPT.format(module=pyfuncitem.path.stem, name=pyfuncitem.originalname)
    done = subprocess.run(
        resources.micropython("-c", script, heap="64M"),
        env=resources.micropython_environment(*Path(__file__).parents[1:3]),
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        pytest.fail(f"on MicroPython:\n{done.stdout or done.stderr[-3000:]}", pytrace=False)
    for line in done.stderr.splitlines():
        topic, _, payload = line.rpartition(" ")
        traffic.check(topic, bytes.fromhex(payload))
    return True
