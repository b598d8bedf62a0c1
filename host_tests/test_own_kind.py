"""A user's own channel kind, named in a profile as docs/api.md describes."""

import json

import pytest

from actonce_host import profile, resources
from actonce_host.errors import UsageError
from actonce_sim import Board, FakeBroker

HORN = """
import machine
from actonce.api import Channel

class Horn(Channel):
    def plan(self, command, args):
        return args.typo() if command == "bad_plan" else command

    def start(self, plan):
        self.pin.value(1)
        missing_name

    def release(self):
        self.pin.value(0)

def channel(app, name, config):
    horn = Horn(name, app.clock)
    horn.pin = machine.Pin(config["pin"], machine.Pin.OUT, value=0)
    return horn
"""


def load(folder, source=HORN, pin=13):
    (folder / "horn.py").write_text(source)
    keys = [f"kind={folder}/horn.py", f"pin={pin}", "hold=true"]
    return profile.load("bench", [f"channels.horn.{key}" for key in keys])


def test_a_bug_in_it_is_told_and_holds_it_but_does_not_restart_the_board(tmp_path):
    broker = FakeBroker()
    board = Board(load(tmp_path).settings, [*resources.board_paths(), str(tmp_path)], broker)
    board.world.coil(13, False, "horn", "coil", lambda on: None)
    board.power_on()
    board.run(1000)
    for id, command in enumerate(["bad_plan", "honk", "honk"]):
        frame = {"id": id, "channel": "horn", "command": command}
        frame["expiresAt"] = board.time.unix_ms() + 9000
        broker.publish("devices/D1/commands", json.dumps(frame).encode())
        board.run(50)
    events = [json.loads(payload) for topic, payload in broker.heard if topic.endswith("events")]
    assert [event["reason"] for event in events] == ["sensor_fault", "driver_error", "unresolved"]
    assert "typo" in events[0]["detail"] and "missing_name" in board.log[-1]
    assert [edge["on"] for edge in board.world.edges] == [True, False] and board.boots == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"pin": 6}, "flash"),
        ({"pin": 23}, "channels.relay.pin"),
        ({"source": "def channel(:"}, "line 1"),
        ({"source": "x = 1"}, "define channel"),
    ],
)
def test_its_pins_and_its_file_are_checked(tmp_path, change, cause):
    with pytest.raises(UsageError, match=cause):
        load(tmp_path, **change)
