"""The `calibrate` operation."""

from portable.rig import Rig, verdict

POINTS = {"firstMv": 2250, "firstMm": 0, "secondMv": 250, "secondMm": 100.0, "swapped": True}


def backwards():
    """A profile whose own calibration is wrong: both the motor and the sensor are reversed."""
    changes = {"sim.drive.sensor_mv": [2250, 250], "sim.drive.start_um": 30000}
    return Rig(changes, ["drive:reversed"])


def request(rig, action, **fields):
    state = rig.state()
    guard = {"op": "calibrate", "boot": state["boot"], "seq": state["seq"], "channel": "drive"}
    guard.update(fields, action=action)
    return guard


def obey(rig, frame):
    return rig.operate(**frame)["channels"]["drive"]


def test_a_calibration_takes_effect_at_once_and_outlasts_a_power_cut():
    rig = backwards()
    assert abs(obey(rig, request(rig, "store", **POINTS))["reading"]["value"] - 30) < 0.3
    rig.reboot()
    assert verdict(rig.do(rig.move("M", 40))) == "confirmed"
    assert abs(rig.position_mm() - 40) <= 0.5
    assert abs(obey(rig, request(rig, "forget"))["reading"]["value"] - 60) < 1


def test_begin_leaves_only_jog_and_cancel_brings_the_stored_one_back():
    rig = backwards()
    obey(rig, request(rig, "store", **POINTS))
    assert obey(rig, request(rig, "begin"))["reading"]["unit"] == "mV"
    assert rig.do(rig.move("M1", 40))["state"] == "rejected"
    obey(rig, request(rig, "cancel"))
    assert verdict(rig.do(rig.move("M2", 40))) == "confirmed"


def test_a_replay_does_nothing():
    rig = backwards()
    forget = request(rig, "forget")
    obey(rig, forget)
    store = request(rig, "store", **POINTS)
    obey(rig, store)
    writes = rig.writes()
    obey(rig, store)
    assert verdict(rig.ask(forget)) == "conflict"
    assert rig.writes() == writes
    rig.reboot()
    assert verdict(rig.ask(forget)) == "conflict"
    assert verdict(rig.do(rig.move("M", 40))) == "confirmed"


def test_bad_points_are_refused_and_nothing_is_written_while_the_motor_runs():
    rig = Rig()
    for change in ({"secondMv": 2200}, {"secondMm": 0}, {"swapped": 1}, {"firstMv": None}):
        assert verdict(rig.ask(request(rig, "store", **dict(POINTS, **change)))) == "malformed"
    assert verdict(rig.ask(request(rig, "begin", channel="relay"))) == "not_found"
    store = request(rig, "store", **POINTS)
    rig.begin(rig.move("M", 40))
    writes = rig.writes()
    assert verdict(rig.ask(store)) == "overloaded"
    assert rig.writes() == writes


def test_a_cut_at_any_write_leaves_the_old_calibration_or_the_new():
    seen = set()
    for turn in range(100):
        rig = backwards()
        obey(rig, request(rig, "store", **POINTS))
        shifted = request(rig, "store", **dict(POINTS, firstMm=10, secondMm=110))
        answers = iter([None] * (turn // 2) + [(50, 100)[turn % 2]] + [None] * 100)
        rig.board.set_fuse(lambda _, answers=answers: next(answers))
        rig.publish(shifted)
        rig.run(200)
        if rig.board.powered:
            break
        rig.reboot()
        seen.add(round(rig.state()["channels"]["drive"]["reading"]["value"]))
    assert seen == {30, 40} and turn < 99


def test_an_unreadable_calibration_is_none_rather_than_the_profiles():
    rig = backwards()
    obey(rig, request(rig, "store", **POINTS))
    with rig.board.volume.open("/calibration/drive.cal", "r+b") as file:
        file.write(b"\x03")
    rig.reboot()
    assert rig.do(rig.move("M", 40))["state"] == "rejected"
    assert not rig.world.edges
