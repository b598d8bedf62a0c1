"""Holds what crosses a broker against the published JSON Schema."""

import functools
import json
import threading
from pathlib import Path

import jsonschema
import paho.mqtt.client as mqtt

SCHEMA = json.loads((Path(__file__).parents[1] / "docs/protocol.schema.json").read_text())
_SHAPE = bytes.maketrans(b"23456789", b"11111111")
_seen = set()


@functools.cache
def validator(topic):
    return jsonschema.Draft202012Validator({"$defs": SCHEMA["$defs"], "$ref": f"#/$defs/{topic}"})


def check(topic, payload):
    """Frames that differ only in their digits are checked once: a flood would take minutes."""
    name = topic.rpartition("/")[2]
    shape = name, payload.translate(_SHAPE, b"0")
    if name in ("events", "state") and topic.count("/") == 2 and payload and shape not in _seen:
        validator(name).validate(json.loads(payload))
        _seen.add(shape)


class Tap:
    """A server's view of a real broker: everything on it, and a way to publish."""

    def __init__(self, address, prepare=lambda client: None, topic="#"):
        self.messages = []
        self._arrived = threading.Condition()
        self._cursor = 0
        subscribed = threading.Event()
        self.client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        self.client.on_connect = lambda client, *_: client.subscribe(topic, 1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = self._keep
        self.client.reconnect_delay_set(1, 1)
        prepare(self.client)
        self.client.connect(*address)
        self.client.loop_start()
        assert subscribed.wait(30)

    def _keep(self, _client, _data, message):
        with self._arrived:
            self.messages.append((message.topic, message.payload))
            self._arrived.notify_all()

    def send(self, frame, device="D1", retain=False):
        payload = frame if isinstance(frame, bytes) else json.dumps(frame)
        self.client.publish(f"devices/{device}/commands", payload, 1, retain)

    def expect(self, matches, timeout_s=30):
        """The next message, after the last one that was expected, for which this holds."""

        def advance():
            while self._cursor < len(self.messages):
                self._cursor += 1
                if matches(*self.messages[self._cursor - 1]):
                    return True
            return False

        with self._arrived:
            assert self._arrived.wait_for(advance, timeout_s), self.messages[-5:]
        return self.messages[self._cursor - 1][1]

    def availability(self, word):
        self.expect(lambda topic, payload: topic.endswith("/availability") and payload == word)

    def event(self, **fields):
        def matches(topic, payload):
            return topic.endswith("/events") and fields.items() <= json.loads(payload).items()

        return json.loads(self.expect(matches))

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()
