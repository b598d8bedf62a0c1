from portable.rig import Rig, verdict


def switch(rig, id, on, channel="relay", **args):
    return rig.frame(id, channel, "set", dict(args, on=on))


def closed(rig, channel="relay"):
    return rig.world.plants[channel].closed()


def lasted_ms(edges):
    return edges[-1]["atMs"] - edges[-2]["atMs"]


def test_evidence_is_a_sensor_only_with_a_feedback_input():
    for changes, source in (({}, "sensor"), ({"channels.relay.feedback_pin": None}, "output")):
        rig = Rig(changes)
        evidence = rig.do(switch(rig, 1, True))["evidence"]
        assert (evidence["source"], evidence["value"], closed(rig)) == (source, True, True)


def test_active_low_output_and_feedback():
    rig = Rig({"channels.relay.active_low": True, "channels.relay.feedback_active_low": True})
    assert rig.world.levels[23] == 1 and not rig.edges("relay")
    assert verdict(rig.do(switch(rig, 1, True))) == "confirmed" and rig.world.levels[23] == 0


def test_a_stuck_or_welded_contact_fails_and_the_coil_is_released():
    for fault, command, args in (
        ("stuck", "set", {"on": True}),
        ("stuck", "pulse", {"durationMs": 50}),
        ("welded", "set", {"on": False}),
    ):
        rig = Rig(faults=["relay:" + fault])
        answer = rig.do(rig.frame(1, "relay", command, args))
        assert verdict(answer) == "failed/timeout" and not rig.world.levels[23]
        assert answer["evidence"]["value"] == (fault == "welded")


def test_field_case_14_a_timed_valve_closes_without_the_network():
    rig = Rig({"mqtt.host": "broker.lan"})
    rig.board.network.lookup_ms = 7000
    assert verdict(rig.do(switch(rig, 1, True, forMs=10000))) == "confirmed" and closed(rig)
    rig.broker.mood = "down"
    rig.broker.hang_up()
    rig.run(12000, step_ms=5)
    assert not closed(rig) and 10000 <= lasted_ms(rig.edges("relay")) <= 10005
    rig.broker.mood = "well"
    rig.await_online()
    assert rig.states[-1]["channels"]["relay"]["reading"]["value"] is False


def test_a_later_set_replaces_the_timer_and_other_commands_do_not_wait_for_it():
    rig = Rig()
    rig.do(switch(rig, 1, True, forMs=1000))
    assert verdict(rig.do(rig.frame(2, "supply"))) == "confirmed" and closed(rig)
    rig.do(switch(rig, 3, True))
    rig.operate("stop")
    rig.run(2000, step_ms=10)
    assert len(rig.edges("relay")) == 1
    rig.operate("stop", channel="relay")
    assert not closed(rig)


def test_the_maximum_on_time_counts_from_the_edge():
    rig = Rig({"channels.relay.max_on_ms": 1000})
    assert verdict(rig.do(switch(rig, 0, True, forMs=1001))) == "rejected/invalid_args"
    rig.do(switch(rig, 1, True))
    rig.run(600)
    rig.do(switch(rig, 2, True))
    rig.run(600)
    assert not closed(rig) and 1000 <= lasted_ms(rig.edges("relay")) <= 1002


def test_stop_ends_a_pulse():
    for channel in ("relay", "supply"):
        rig = Rig({"sim.supply.start_on": False})
        pulse = rig.frame(1, channel, "pulse", {"durationMs": 5000})
        rig.begin(pulse)
        rig.run(100)
        assert closed(rig, channel)
        rig.publish({"op": "stop"})
        assert verdict(rig.outcome(pulse, 200)) == "failed/stopped" and not closed(rig, channel)


def test_pacing_holds_up_its_own_channel_only():
    rig = Rig({"channels.relay.pacing_ms": 1000})
    rig.do(rig.frame(1))
    assert verdict(rig.ask(rig.frame(2))) == "waiting/pacing"
    assert verdict(rig.do(rig.frame(3, "supply"))) == "confirmed" and len(rig.edges("relay")) == 1
    rig.outcome({"id": 2})
    assert 1000 <= lasted_ms(rig.edges("relay")) <= 1060


def test_on_boot():
    def cut_at_the_edge(rig):
        rig.board.set_fuse(lambda kind: 100 if kind == "edge" else None)
        rig.publish(switch(rig, "cut", True))
        assert rig.run(100, lambda: not rig.board.powered)
        rig.board.set_fuse(None)

    def stopped(rig):
        rig.do(switch(rig, 1, True))
        rig.operate("stop", channel="relay")
        rig.run(5)

    for on_boot, prepare, expected in (
        ("off", lambda rig: rig.do(switch(rig, 1, True)), False),
        ("on", lambda rig: rig.do(switch(rig, 1, False)), True),
        ("restore", lambda rig: rig.do(switch(rig, 1, True)), True),
        ("restore", lambda rig: [rig.do(rig.frame(id)) for id in (1, 2)], False),
        ("restore", lambda rig: rig.do(switch(rig, 1, True, forMs=60000)), False),
        ("restore", cut_at_the_edge, False),
        ("restore", stopped, False),
    ):
        rig = Rig({"channels.relay.on_boot": on_boot})
        prepare(rig)
        for _ in range(2):
            rig.reboot()
            assert closed(rig) == expected, on_boot


def interlocked(faults=()):
    other = {"kind": "relay", "pin": 13, "interlock": "pumps"}
    return Rig({"channels.relay.interlock": "pumps", "channels.other": other}, faults)


def test_an_interlock_breaks_before_it_makes():
    rig = interlocked()
    for id, channel in enumerate(("relay", "other", "relay")):
        assert verdict(rig.do(switch(rig, id, True, channel))) == "confirmed"
        assert closed(rig) != closed(rig, "other")
    assert [edge["on"] for edge in rig.world.edges] == [True, False, True, False, True]
    assert lasted_ms(rig.world.edges) >= 100 and lasted_ms(rig.world.edges[:3]) >= 100


def test_an_interlock_respects_a_welded_contact():
    rig = interlocked(["relay:welded"])
    assert verdict(rig.do(switch(rig, 1, True, "other"))) == "failed/timeout"
    assert not rig.world.edges


def test_a_latching_relay_gets_one_pulse_per_command_and_none_at_boot():
    for changes in ({}, {"channels.supply.feedback_pin": None}):
        rig = Rig(changes)
        assert verdict(rig.do(switch(rig, 1, False, "supply"))) == "confirmed"
        assert not closed(rig, "supply") and 30 <= lasted_ms(rig.edges("supply")) <= 32
        rig.reboot()
        assert verdict(rig.do(rig.frame(2, "supply"))) == "confirmed"
        rig.reboot()
        outputs = [edge["output"] for edge in rig.edges("supply") if edge["on"]]
        assert outputs == ["reset", "set"] and closed(rig, "supply")


def test_a_latching_relay_in_an_unknown_state_is_not_toggled():
    rig = Rig({"channels.supply.feedback_pin": None})
    assert verdict(rig.do(rig.frame(1, "supply"))) == "rejected/sensor_fault"
    rig.do(switch(rig, 2, True, "supply"))
    rig.begin(switch(rig, 3, False, "supply"))
    rig.reboot()
    assert verdict(rig.do(rig.frame(4, "supply"))) == "rejected/sensor_fault"
    assert rig.starts("supply") == 2


def test_a_latching_relay_pulses_and_times():
    for command, args in (("pulse", {"durationMs": 300}), ("set", {"on": True, "forMs": 300})):
        rig = Rig({"sim.supply.start_on": False})
        assert verdict(rig.do(rig.frame(1, "supply", command, args))) == "confirmed"
        rig.run(500)
        edges = rig.edges("supply")
        assert [edge["output"] for edge in edges] == ["set", "set", "reset", "reset"]
        assert 300 <= lasted_ms(edges[::2]) <= 302 and not closed(rig, "supply")


def test_a_pulse_that_its_interlock_cuts_short_is_not_confirmed():
    rig = interlocked()
    pulse = rig.frame(1, "relay", "pulse", {"durationMs": 10000})
    rig.begin(pulse)
    rig.run(1000)
    rig.board.app.controller.channel("other").switch(True)  # as a wall switch does
    assert verdict(rig.outcome(pulse)) == "failed/stopped" and not closed(rig)


def test_a_pulse_shorter_than_one_step_is_confirmed():
    rig = Rig({"channels.relay.feedback_pin": None})
    rig.board.app.controller.listeners.append(lambda *_: rig.time.spend_us(15000))
    assert verdict(rig.do(rig.frame(1, "relay", "pulse", {"durationMs": 10}))) == "confirmed"
    assert len(rig.edges("relay")) == 2


def test_a_stop_is_remembered_while_another_command_waits():
    rig = Rig({"channels.relay.on_boot": "restore", "channels.supply.pacing_ms": 60000})
    rig.do(switch(rig, 1, True))
    rig.do(rig.frame(2, "supply"))
    assert verdict(rig.ask(rig.frame(3, "supply"))) == "waiting/pacing"
    rig.operate("stop", channel="relay")
    rig.reboot()
    assert not closed(rig)


def test_a_reboot_does_not_cut_pacing_short():
    rig = Rig({"channels.relay.pacing_ms": 5000})
    rig.do(rig.frame(1))
    rig.reboot()
    assert verdict(rig.do(rig.frame(2))) == "confirmed"
    assert lasted_ms(rig.edges("relay")[::2]) >= 5000
