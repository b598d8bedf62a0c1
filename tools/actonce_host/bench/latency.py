"""Round trips through real Mosquitto: the firmware, and a bare umqtt.simple echo."""

import json
import socket
import statistics
import subprocess
import time
import uuid
from pathlib import Path

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion

from actonce_host import brokers, resources
from actonce_host.errors import UsageError
from actonce_host.profile import Profile
from actonce_host.simulator import Simulator

_ECHO = """
from umqtt.simple import MQTTClient
client = MQTTClient("echo", "127.0.0.1", {port})
client.set_callback(lambda topic, message: client.publish(b"echo/out", message))
client.connect()
client.subscribe(b"echo/in", 1)
client.publish(b"echo/out", b"online")
while True:
    client.wait_msg()
"""


class _Caller:
    """One thread and no Nagle delay, so that what is timed is the other side."""

    def __init__(self, port: int, topics: list[str]) -> None:
        self._heard: list[bytes | bytearray] = []
        self._client = mqtt.Client(CallbackAPIVersion.VERSION2)
        self._client.on_message = lambda _c, _d, message: self._heard.append(message.payload)
        self._client.on_subscribe = lambda *_: self._heard.append(b"subscribed")
        self._client.connect(brokers.LOOPBACK, port)
        connection = self._client.socket()
        if isinstance(connection, socket.socket):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._client.subscribe([(topic, 0) for topic in topics])
        self.wait(b"subscribed")

    def wait(self, *words: bytes) -> None:
        deadline = time.monotonic() + 20
        while not any(all(word in payload for word in words) for payload in self._heard):
            if time.monotonic() > deadline:
                raise UsageError(f"the benchmark heard no {words}")
            self._client.loop(1)
        self._heard.clear()

    def median_ms(self, topic: str, answer: bytes, trips: int) -> float:
        times = []
        for _ in range(trips):
            id = str(uuid.uuid4())
            frame = {"id": id, "channel": "relay", "command": "toggle"}
            payload = json.dumps(frame | {"expiresAt": int(time.time() * 1000) + 30000})
            started = time.perf_counter()
            self._client.publish(topic, payload, 1)
            self.wait(id.encode(), answer)
            times.append(time.perf_counter() - started)
        return 1000 * statistics.median(times)


def measure(profile: Profile, folder: Path, trips: int) -> dict[str, float]:
    base = f"devices/{profile.settings['device']['name']}/"
    with brokers.mosquitto(folder) as port:
        caller = _Caller(port, ["echo/out", base + "events", base + "availability"])
        command = resources.micropython("-c", _ECHO.format(port=port))
        environment = resources.micropython_environment(resources.umqtt_folder())
        with subprocess.Popen(command, env=environment) as echo:
            try:
                caller.wait(b"online")
                echo_ms = caller.median_ms("echo/in", b"toggle", trips)
            finally:
                echo.kill()
        broker, trace = (brokers.LOOPBACK, port), folder / "trace"
        with Simulator(
            profile, folder / "flash.img", broker, trace, "micropython", log=subprocess.DEVNULL
        ) as board:
            caller.wait(b"online")
            firmware_ms = caller.median_ms(base + "commands", b'"confirmed"', trips)
            if len(board.edges("relay")) != trips:
                raise UsageError("the relay did not move once for each command")
    return {"firmware_ms": firmware_ms, "echo_ms": echo_ms}
