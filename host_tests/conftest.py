import json
import os

import pytest

import traffic
from actonce_host import brokers, profile, resources

# MicroPython reads no TOML, so portable tests get the shipped profiles ready-made.
os.environ["ACTONCE_TEST_SETUP"] = json.dumps(
    {
        "paths": resources.board_paths(),
        "boards": {name: profile.load(name).settings for name in resources.board_names()},
    }
)


@pytest.fixture(params=["cpython", "micropython"])
def runtime(request):
    return request.param


@pytest.fixture
def mosquitto(tmp_path):
    """Real Mosquitto's address. Whatever a board says on it is held against the schema."""
    with brokers.mosquitto(tmp_path) as port:
        tap = traffic.Tap((brokers.LOOPBACK, port), topic="devices/#")
        yield brokers.LOOPBACK, port
        tap.close()
    for topic, payload in tap.messages:
        traffic.check(topic, payload)
