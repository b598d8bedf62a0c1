"""`actonce deploy`, `selftest` and mip, with real mpremote against real MicroPython."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from actonce_host import bundle, deployment, profile, repl, resources
from actonce_host.errors import UsageError
from actonce_host.simulator import Simulator
from actonce_sim.flash import BLOCK, Flash
from cli import COMMAND, actonce, until
from portable.rig import Rig
from repl_board import ReplBoard, files_of, read_tree

SECRET = "correct-horse-battery"
OLD = ["wifi.password=" + SECRET, "watchdog.timeout_s=5", "channels.relay.on_boot=on"]
RELAY = profile.load("devkit-relay", OLD)
ACTUATOR = profile.load("devkit-actuator", OLD[:1])
DATA = {"/calibration/drive.cal": b"points", "/cards/door": b"cards" * 99, "/notes.txt": b"mine"}
FOREIGN = {"/boot.py": b"WORD = 'their'\n", "/main.py": b"print(WORD, 'program runs')\n"}


def with_files(files, image=None):
    flash = Flash(256, image)
    volume = flash.volume()
    for path, data in files.items():
        if path.count("/") > 1:
            volume.mkdir(path.rpartition("/")[0])
        with volume.open(path, "wb") as file:
            file.write(data)
    return bytes(flash.data)


def deploy(board, chosen=RELAY):
    settings = OLD if chosen is RELAY else OLD[:1]
    status, out, err = actonce("deploy", chosen.path, "--port", board.port, "--set", *settings)
    assert SECRET not in out + err
    return status, out + err


def version_on(volume):
    """The folder that /app/current names, by path within it."""
    with volume.open("/app/current") as file:
        home = "/app/" + file.read()
    return {path[len(home) + 1 :]: data for path, data in read_tree(volume, home).items()}


def installed(board):
    return version_on(Flash(image=board.image.read_bytes()).volume())


def at_every_cut(image, changes, look):
    """What `look(volume)` sees when the power fails in, or just after, each flash operation."""
    data, blocks_read, seen = bytearray(image), set(), []

    class Watched(Flash):
        def read(self, address, size):
            blocks_read.add(address // BLOCK)
            return super().read(address, size)

    for address, written in [(0, b""), *changes]:
        for part in (written[: len(written) // 2], written):
            data[address : address + len(part)] = part
            if not seen or address // BLOCK in blocks_read:  # or else it would see the same
                blocks_read.clear()
                sight = look(Watched(image=data).volume())
                if not seen or sight != seen[-1][0]:
                    seen.append((sight, bytes(data)))
    return seen


def booted(folder, chosen, image, **options):
    (folder / "booted.img").write_bytes(image)
    return Simulator(
        chosen, folder / "booted.img", trace=folder / "booted.trace", runtime="micropython",
        deployed=True, **options,
    )  # fmt: skip


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A board that had another program, after its first deployment."""
    before = with_files(FOREIGN | DATA)
    with ReplBoard(tmp_path_factory.mktemp("first"), RELAY.settings, before) as board:
        status, board.said = deploy(board)
        assert status == 0, board.said
        until(lambda: b"wifi: up" in board.log)
    board.before, board.after = before, board.image.read_bytes()
    return board


def test_the_image_that_it_leaves_confirms_commands(first, tmp_path, mosquitto):
    assert "Found MicroPython 1.29" in first.said and "[1/" in first.said
    assert installed(first) == bundle.build(RELAY)
    port, broker = tmp_path / "console", "{}:{}".format(*mosquitto)
    with booted(tmp_path, RELAY, first.after, broker=mosquitto, uarts={0: port}) as sim:
        send = ["send", "relay", "toggle", "--device", "relay1"]
        assert actonce(*send, "--broker", broker)[0] == 0
        assert actonce(*send, "--port", port)[0] == 0
        assert [edge["on"] for edge in sim.edges()] == [True, False, True]


def test_a_cut_in_the_first_deployment_leaves_their_program_or_ours(first, tmp_path):
    def look(volume):
        return [volume.open(path, "rb").read() for path in FOREIGN]

    ran = []
    for _, image in at_every_cut(first.before, first.changes(), look):
        with booted(tmp_path, RELAY, image, log=subprocess.PIPE) as sim, sim.process.stdout as log:
            ran.append(log.readline().split()[0])
    assert ran == [b"their", b"their", b"journal:", b"journal:"]
    kept = files_of(first.after, "/before-actonce")
    assert kept == {"/before-actonce" + path: data for path, data in FOREIGN.items()}


def test_a_cut_in_an_update_leaves_the_old_version_or_the_new_and_all_data(first, tmp_path):
    with ReplBoard(tmp_path, RELAY.settings, first.after) as board:
        until(lambda: b"wifi: up" in board.log)
        before, done = board.image.read_bytes(), len(list(board.changes()))
        board.tamper = lambda data: data.replace(b"machine.reset()", b"machine.Pin(23)")
        status, said = deploy(board, ACTUATOR)
    old, new = bundle.build(RELAY), bundle.build(ACTUATOR)
    assert status == 0 and [edge["on"] for edge in board.edges()] == [True, False]
    sent = {line.split()[1] for line in said.splitlines() if line.startswith("[")}
    assert sent == {name for name in new if new[name] != old.get(name)} and len(sent) < 9
    seen = at_every_cut(before, list(board.changes())[done:], version_on)
    assert [sight for sight, _ in seen] == [old, new]
    files, earlier = files_of(board.image.read_bytes()), files_of(before)
    outside = {path: data for path, data in files.items() if not path.startswith("/app/")}
    assert outside == {path: data for path, data in earlier.items() if not path.startswith("/app/")}
    assert outside.items() > DATA.items() and "/journal/seal/0" in outside
    assert len(files) == len(outside) + len(new) + 1


def test_a_pulled_cable_is_reported_and_the_next_try_sends_only_the_rest(tmp_path):
    with ReplBoard(tmp_path, RELAY.settings) as board:
        board.unplug_at = 70_000
        status, said = deploy(board, ACTUATOR)
    assert status == 2 and "deploy again" in said
    with ReplBoard(tmp_path, RELAY.settings, board.image.read_bytes()) as board:
        status, said = deploy(board)
        assert status == 0 and "actonce/app.mpy" not in said and "actonce/store.mpy" in said
        assert "up to date" in deploy(board)[1]
        until(lambda: board.resets == 2)
    assert installed(board) == bundle.build(RELAY)


def test_a_running_watchdog_does_not_bite_although_it_would_bite_plain_mpremote(first, tmp_path):
    (tmp_path / "big.py").write_text(f"def attach(*_):\n    return {os.urandom(40_000).hex()!r}\n")
    words = ["--set", *OLD, f'device.extensions=["{tmp_path}/big.py"]']
    with ReplBoard(tmp_path, RELAY.settings, first.after) as board:
        until(lambda: b"wifi: up" in board.log)
        assert actonce("deploy", RELAY.path, "--port", board.port, *words)[0] == 0
        until(lambda: board.log.count(b"wifi: up") == 2)
        assert board.bites == 0 and "big.mpy" in installed(board)
        copy = [
            sys.executable,
            "-m",
            "mpremote",
            "connect",
            board.port,
            "cp",
            tmp_path / "big.py",
            ":",
        ]
        with subprocess.Popen(copy, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as plain:
            try:
                until(lambda: board.bites)
            finally:
                plain.kill()


def test_a_byte_damaged_on_the_wire_is_never_switched_to(first, tmp_path):
    with ReplBoard(tmp_path, RELAY.settings, first.after) as board:
        board.tamper = lambda data: data.replace(b"max_um", b"max_un").replace(
            b"sensor_", b"censor_"
        )
        status, said = deploy(board, ACTUATOR)
        assert status == 2 and "did not read back" in said
        until(lambda: board.resets)
    assert installed(board) == bundle.build(RELAY)


def test_an_error_that_quotes_the_bytes_in_flight_shows_no_secret(first, tmp_path):
    with ReplBoard(tmp_path, RELAY.settings, first.after) as board:
        quoting = b"w=lambda data: b'horse' in data and int(data)"
        board.tamper = lambda data: data.replace(b"w=f.write", quoting)
        status, said = deploy(board, ACTUATOR)
    assert status == 2 and "the board raised ValueError" in said and "horse" not in said


def test_wait_catches_a_board_that_hears_nothing_at_first(first, tmp_path):
    with ReplBoard(tmp_path, RELAY.settings, first.after) as board:
        until(lambda: b"wifi: up" in board.log)
        asleep = iter(range(8))
        board.tamper = lambda data: data if next(asleep, None) is None else b""
        words = ["--port", board.port, "--wait", 60, "--set", *OLD]
        status, out, _ = actonce("deploy", RELAY.path, *words)
    assert status == 0 and "up to date" in out


def test_ctrl_c_restarts_the_old_version(first, tmp_path):
    with ReplBoard(tmp_path, RELAY.settings, first.after) as board:
        until(lambda: b"wifi: up" in board.log)
        command = [*COMMAND, "deploy", ACTUATOR.path, "--port", board.port]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as host:

            def interrupt(data):
                if b"'[1/" in data:
                    board.tamper = lambda data: data
                    host.send_signal(signal.SIGINT)
                    return data.replace(b"prepare(", b"import time; time.sleep_ms(2000); prepare(")
                return data

            board.tamper = interrupt
            assert b"Traceback" not in host.communicate()[0] and host.returncode == 130
        until(lambda: board.log.count(b"wifi: up") == 2)
    assert installed(board) == bundle.build(RELAY)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"version": [1, 22, 2]}, "has MicroPython 1.22.2"),
        ({"machine": "ESP32C3 module with ESP32-C3"}, "the profile is for an esp32,"),
        ({"image": {"/log": bytes(800_000)}}, "KiB more free flash"),
        ({"image": {"/app.py": b"pass"}}, "app.py"),
    ],
)
def test_an_unfit_board_is_left_as_it_was(tmp_path, options, complaint):
    image = with_files(options.get("image", FOREIGN))
    with ReplBoard(tmp_path, RELAY.settings, **options | {"image": image}) as board:
        status, said = deploy(board)
        until(lambda: board.resets)
    assert status == 2 and complaint in said and not list(board.changes())


def test_chips_are_told_apart_and_fat_is_refused():
    for mcu, chip in (
        ("ESP32-PICO-D4", "esp32"),
        ("ESP32-S3-FN8", "esp32s3"),
        ("ESP32C3", "esp32c3"),
    ):
        assert deployment.chip_of(f"A board with {mcu}") == chip
    board = {"version": [1, 29, 0], "mpy": 6, "machine": "A with ESP32", "filesystem": "VfsFat"}
    with pytest.raises(UsageError, match="not LittleFS"):
        deployment.check_board(board, "esp32")


def test_a_missing_or_silent_port_gets_advice(tmp_path):
    assert "cannot open the port" in actonce("deploy", "bench", "--port", tmp_path / "absent")[2]
    ends = os.openpty()
    silent = repl.Repl(os.ttyname(ends[1]), silence_s=2)
    with pytest.raises(UsageError, match="esptool"), silent:
        silent.run("installer", [], print)
    for end in ends:
        os.close(end)


def test_a_board_gets_what_it_loads_and_no_other_kind():
    for board in resources.board_names():
        rig = Rig(board=board, start=False)
        loader, loaded = rig.board.loader, set()
        load = loader.load
        loader.load = lambda name, load=load, loaded=loaded: loaded.add(name) or load(name)
        rig.board.power_on()
        rig.run(200)
        names = {
            name.removesuffix(".py").removesuffix("/__init__")
            for name in bundle.sources(profile.load(board))
        }
        assert {"actonce.controller"} < loaded
        assert {name.replace(".", "/") for name in loaded if name.startswith("actonce")} <= names
    offline = profile.load("devkit-relay", [f"{s}.enabled=false" for s in ("wifi", "mqtt", "sntp")])
    for word in (
        "actuator",
        "latching",
        "calibration",
        "mqtt",
        "wifi",
        "radio",
        "lock.py",
        "meter",
    ):
        assert not [name for name in bundle.sources(offline) if word in name.replace("clock", "")]


def test_a_users_module_takes_its_imports_along_and_must_compile(tmp_path):
    (tmp_path / "mine.py").write_text("def attach(*_):\n    import helper\n")
    (tmp_path / "helper.py").write_text("from actonce.api import Channel\n")
    (tmp_path / "unused.py").touch()
    chosen = profile.load("devkit-relay", [f'device.extensions=["{tmp_path}/mine.py"]'])
    extra = bundle.build(chosen).keys() - bundle.build(RELAY).keys()
    assert extra == {"mine.mpy", "helper.mpy", "actonce/api.mpy"}
    (tmp_path / "helper.py").write_text("match 1:\n    case 1: pass\n")
    with pytest.raises(UsageError, match=r"cannot compile helper\.py"):
        bundle.build(chosen)


def test_selftest_drives_nothing_leaves_nothing_and_can_fail(tmp_path):
    image = with_files(DATA | {"/log": bytes(600_000)})
    with ReplBoard(tmp_path, RELAY.settings, image) as board:
        status, out, _ = actonce("selftest", "--port", board.port)
        until(lambda: board.resets)
        checks = json.loads(actonce("selftest", "--port", board.port, "--json")[1])["checks"]
    assert status == 1 and "FAIL  Free flash" in out and "ok    Epoch            2000" in out
    for name in ("version", "filesystem", "rename", "nvs_missing", "period", "umqtt", "heap"):
        assert checks[name]["ok"], checks
    assert not [check for check in checks.values() if check["error"]]
    assert files_of(board.image.read_bytes()) == files_of(image) and not board.edges()


def test_mip_installs_a_library_that_works(tmp_path):
    package = Path(__file__).parents[1] / "package.json"
    program = "from actonce.api import *; print('@', open_journal().boots, Controller.__name__)"
    with ReplBoard(tmp_path, RELAY.settings, bytes(Flash().data)) as board:
        mpremote = [sys.executable, "-m", "mpremote", "connect", board.port]
        words = ["mip", "install", package, "+", "soft-reset", "exec", program]
        out = subprocess.check_output([*mpremote, *words], text=True, timeout=200)
    assert "@ 1 Controller" in out
    listed = {f"/lib/{path}" for path, _ in json.loads(package.read_text())["urls"]}
    assert files_of(board.image.read_bytes(), "/lib").keys() == listed
