"""`actonce sim` as a process, against real Mosquitto, in real time."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time

import pytest

import traffic
from actonce_host import brokers, profile
from actonce_host.simulator import Simulator

# A loaded host can be late by more than the 25 ms that 0.5 mm takes.
LOOSE = ["channels.drive.tolerance_mm=8", "channels.drive.sample_age_ms=2000"]


def frame(id, channel="relay", command="toggle", **args):
    expires_ms = int(time.time() * 1000) + 120000
    return {"id": id, "channel": channel, "command": command, "args": args, "expiresAt": expires_ms}


def sim(*flags):
    return [sys.executable, "-m", "actonce_host", "sim", *map(str, flags)]


@contextlib.contextmanager
def powered(tap, *flags):
    """Leaving it cuts the power, as the manual says to: by killing the process group."""
    process = subprocess.Popen(sim(*flags), start_new_session=True)
    try:
        tap.availability(b"online")
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    tap.availability(b"offline")


@pytest.fixture
def tap(mosquitto):
    with contextlib.closing(traffic.Tap(mosquitto)) as tap:
        yield tap


@pytest.fixture
def flags(mosquitto, tmp_path):
    files = ["--flash", tmp_path / "flash.img", "--trace", tmp_path / "trace"]
    return ["--broker", "{}:{}".format(*mosquitto), *files, "--set", *LOOSE]


def starts(tmp_path):
    edges = map(json.loads, (tmp_path / "trace").read_text().splitlines())
    return [(edge["channel"], edge["output"]) for edge in edges if edge["on"]]


@pytest.mark.parametrize("after", ["cpython", "micropython"])
def test_power_cut_in_mid_move_is_unknown_on_either_runtime(runtime, after, tap, flags, tmp_path):
    off, move = (
        frame("off", "supply", "set", on=False),
        frame("C42", "drive", "move_to", positionMm=99),
    )
    with powered(tap, *flags, "--runtime", runtime):
        tap.send(off)
        tap.event(id="off", state="confirmed")
        tap.send(move)
        attempt = tap.event(id="C42", state="executing")["attempt"]
        tap.expect(lambda topic, payload: b'"moving":true' in payload and position(payload) > 4)
    with powered(tap, *flags, "--runtime", after):
        tap.event(id="C42", state="unknown")  # repeated on connecting
        tap.send(move)
        answer = tap.event(id="C42")
        assert (answer["state"], answer["reason"], answer["attempt"]) == (
            "unknown",
            "restart",
            attempt,
        )
        tap.send(off)
        tap.event(id="off", state="confirmed")
        tap.send({"op": "resolve", "id": "C42", "ref": "mine"})
        state = tap.expect(lambda topic, payload: b'"ref":"mine"' in payload and "state" in topic)
        assert 4 < position(state) < 90
        assert json.loads(state)["channels"]["supply"]["reading"]["value"] is False
        assert starts(tmp_path) == [("supply", "reset"), ("drive", "forward")]
        tap.send(frame("on", "drive", "move_by", distanceMm=10))
        tap.event(id="on", state="confirmed")
    for topic, payload in tap.messages:
        if topic.endswith("commands"):
            traffic.validator("commands").validate(json.loads(payload))


def position(state):
    return json.loads(state)["channels"]["drive"]["reading"]["value"]


def test_field_cases_1_and_21_what_the_broker_kept_for_the_board(runtime, tap, flags, tmp_path):
    tap.send(frame("retained"), retain=True)
    with powered(tap, *flags, "--runtime", runtime):
        tap.event(id="retained", error="retained")
    tap.send(frame("huge", padding="x" * 300000))
    tap.send(frame("queued"))
    with powered(tap, *flags, "--runtime", runtime):
        tap.event(id="retained", error="retained")
        tap.send({"op": "get", "id": "queued"})
        tap.event(id="queued", state="confirmed")
    assert any(b'"too_large"' in payload for _, payload in tap.messages)
    assert starts(tmp_path) == [("relay", "coil")]


def test_field_case_9_the_broker_restarts_without_its_sessions(runtime, tmp_path):
    address = brokers.LOOPBACK, brokers.free_port()
    bench = profile.load("bench")
    with Simulator(bench, tmp_path / "f.img", address, tmp_path / "trace", runtime) as board:
        for id in (1, 2):
            with (
                brokers.mosquitto(tmp_path, address[1]),
                contextlib.closing(traffic.Tap(address)) as tap,
            ):
                tap.availability(b"online")
                tap.send(frame(id))
                tap.event(id=id, state="confirmed")
        assert len(board.edges("relay")) == 2


def test_faults_and_the_device_name_are_flags(tap, flags, tmp_path):
    with powered(
        tap, *flags, "--device", "Cellar-2", "--fault", "no-clock", "--fault", "drive:jam"
    ):
        tap.send(frame(1, "drive", "move_to", positionMm=40), "Cellar-2")
        tap.event(id=1, reason="clock_untrusted")
        assert not starts(tmp_path)
        nonce = tap.event(request="time")["nonce"]
        tap.send({"op": "time", "nonce": nonce, "now": int(time.time() * 1000)}, "Cellar-2")
        assert tap.event(id=1, state="failed")["reason"] == "stalled"


@pytest.mark.parametrize(
    ("flag", "cure"),
    [
        ("--fault=drive:rust", "drive:jam"),
        ("--set=journal.capacty=8", "capacity"),
        ("--broker=a:b", "HOST:PORT"),
    ],
)
def test_a_bad_flag_names_its_cure(flag, cure):
    done = subprocess.run(sim(flag), capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and cure in done.stderr


def test_the_schema_refuses_what_the_contract_forbids():
    good = {"device": "D1", "boot": "9f3c71aa-12", "seq": 1, "id": "C", "state": "expired"}
    attempt = {"boot": "9f3c71aa-11", "startedMs": 5}
    assert traffic.validator("events").is_valid(good)
    for change in (
        {"attempt": attempt},
        {"state": "confirmed", "attempt": attempt},
        {"error": "conflict"},
    ):
        assert not traffic.validator("events").is_valid(good | change)
