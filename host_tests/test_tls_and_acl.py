"""Verified TLS, logins and the example ACL, against real Mosquitto."""

import contextlib
import datetime
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import traffic
from actonce_host import brokers, profile, resources
from actonce_host.simulator import Simulator
from test_end_to_end import frame

ACL = Path(__file__).parents[1] / "docs/mosquitto.acl"
PASSWORD = "s3cret pässword"


def issue(folder, name, issuer=None):
    """Write NAME.pem and NAME.key: a CA, or a certificate signed by one."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    signer, signer_name = issuer or (key, subject)
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(signer_name, subject, key.public_key(), 7, now - day, now + day)
        .add_extension(x509.BasicConstraints(not issuer, None), True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), False)
        .sign(signer, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (folder / f"{name}.pem").write_bytes(certificate.public_bytes(pem))
    private = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    (folder / f"{name}.key").write_bytes(key.private_bytes(pem, *private))
    return key, subject


class Site:
    """One broker: plain with passwords, TLS with passwords, and TLS with client certificates."""

    def __init__(self, folder):
        self.folder = folder
        ca = issue(folder, "ca")
        issue(folder, "other-ca")
        for name in ("localhost", "D1"):
            issue(folder, name, ca)
        passwords = folder / "passwords"
        passwords.touch(0o600)
        for user in ("D1", "D2", "server"):
            command = [resources.program("mosquitto_passwd"), "-b", passwords, user, PASSWORD]
            subprocess.run(command, check=True)
        self.ports = {"password": brokers.free_port(), "certificate": brokers.free_port()}
        tls = f"cafile {folder}/ca.pem\ncertfile {folder}/localhost.pem\n"
        tls += f"keyfile {folder}/localhost.key"
        self.options = (
            f"password_file {passwords}\nacl_file {shutil.copy(ACL, folder)}\n"
            f"listener {self.ports['password']} 127.0.0.1\n{tls}\n"
            f"listener {self.ports['certificate']} 127.0.0.1\n{tls}\n"
            "require_certificate true\nuse_identity_as_username true"
        )
        self.log = folder / "log"

    def tap(self, user):
        def log_in(client):
            client.username_pw_set(user, PASSWORD)

        return contextlib.closing(traffic.Tap((brokers.LOOPBACK, self.port), log_in))

    @contextlib.contextmanager
    def board(self, runtime, login="password", host="localhost", faults=(), **keys):
        keys.setdefault("ca_file", self.folder / "ca.pem")
        if login == "password":
            keys = {"user": "D1", "password": PASSWORD} | keys
        else:
            keys |= {"cert_file": self.folder / "D1.pem", "key_file": self.folder / "D1.key"}
        chosen = profile.load("bench", [f"mqtt.{key}={value}" for key, value in keys.items()])
        files = self.folder / "flash.img", (host, self.ports[login]), self.folder / "trace"
        with (
            self.log.open("w") as log,
            Simulator(chosen, *files, runtime, faults, log=log) as board,
        ):
            yield board
        assert PASSWORD not in self.log.read_text()

    def logged(self, *words):
        deadline = time.monotonic() + 30
        while not any(word in self.log.read_text() for word in words):
            assert time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.05)


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    with brokers.mosquitto(tmp_path, options=site.options) as site.port:
        yield site


@pytest.mark.parametrize("login", ["password", "certificate"])
def test_a_command_runs_over_verified_tls(site, runtime, login):
    with site.tap("server") as server, site.board(runtime, login) as board:
        server.availability(b"online")
        server.send(frame("huge", padding="x" * 40000))
        server.event(id="huge", error="too_large")
        server.send(frame(1))
        server.event(id=1, state="confirmed")
        assert board.starts("relay") == 1


@pytest.mark.parametrize(
    ("wrong", "causes"),
    [
        ("ca", ("not correctly signed by the trusted CA", "self-signed certificate")),
        ("host", ("does not match with the expected CN", "IP address mismatch")),
        ("password", ("check user and password",)),
    ],
)
def test_a_wrong_ca_host_or_password_is_refused_with_its_cause(site, runtime, wrong, causes):
    change = {
        "ca": {"ca_file": site.folder / "other-ca.pem"},
        "host": {"host": "127.0.0.1"},
        "password": {"password": "guess"},
    }[wrong]
    with site.tap("server") as server, site.board(runtime, **change):
        site.logged(*causes)
        assert not server.messages and "online" not in site.log.read_text()


def test_tls_waits_for_the_date(site):
    with site.board("micropython", faults=["no-clock"]):
        site.logged("sntp:")
        assert "mqtt:" not in site.log.read_text()


def test_field_case_8_a_stalled_handshake_is_a_bounded_wait(site):
    with socket.create_server((brokers.LOOPBACK, 0)) as mute:
        site.ports["password"] = mute.getsockname()[1]
        with site.board("micropython"):
            site.logged("mqtt: localhost no answer")
        assert site.log.read_text().count("journal: boot") == 1


def test_one_device_can_neither_command_nor_read_another(site):
    with site.tap("server") as server, site.tap("D2") as other, site.board("micropython") as board:
        server.availability(b"online")
        other.send(frame("forged"))
        other.client.publish("devices/D1/events", '{"id":"forged"}', 1)
        other.client.publish("devices/D2/events", "own", 1)
        server.expect(lambda topic, payload: payload == b"own")  # so the broker has seen all three
        server.send(frame("real"))
        server.event(id="real", state="confirmed")
        server.send(b"own", "D2")
        other.expect(lambda topic, payload: payload == b"own")
        assert other.messages == [("devices/D2/commands", b"own")]
        assert not [message for message in server.messages if b"forged" in message[1]]
        assert len(board.edges("relay")) == 1
