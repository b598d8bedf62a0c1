"""The gateway's queue and ledger, in ticks, with no link."""

import json
import sqlite3

import pytest

from actonce_host.errors import UsageError
from actonce_host.gateway import intake
from actonce_host.gateway.ledger import Ledger
from actonce_host.gateway.queue import Policy, Queue
from actonce_host.gateway.store import Store
from actonce_host.links import Message

ZERO = 1_800_000_000_000  # tick 0, since a deadline must look like Unix milliseconds


class Desk:
    def __init__(self, **policy):
        self.ledger = Ledger(Store(":memory:"))
        self.policy = Policy(**{"timeout": 3, "attempts": 3, "presence": False} | policy)
        self.queue = Queue(self.ledger, self.policy)
        self.now = 0
        self.frames = []

    def post(self, id, device="D1", expires=1000, **more):
        frame = {"id": id, "channel": "drive", "command": "move_to", "expiresAt": ZERO + expires}
        posted = intake.read(json.dumps(frame | more).encode())
        return self.ledger.accept(device, posted, ZERO + self.now)

    def run(self, ticks=1):
        """What went out, as "tick what"."""
        sent = []
        for _ in range(ticks):
            for _, frame in self.queue.tick(ZERO + self.now):
                self.frames.append(frame)
                words = [self.now, frame.get("op"), frame.get("id")]
                sent.append(" ".join(str(word) for word in words if word is not None))
            self.now += 1
        return sent

    def hear(self, topic="events", device="D1", retained=False, **body):
        self.queue.hear(Message(device, topic, body, retained), ZERO + self.now)

    def answer_operation(self, **channels):
        self.hear("state", ref=self.frames[-1]["ref"], channels=channels)

    def recall(self, id):
        self.ledger.withdraw(self.ledger.find("D1", id), "withdrawn")

    def view(self, id):
        return self.ledger.view(self.ledger.find("D1", id), False)

    def fate(self, id):
        return self.view(id)["state"], self.view(id)["delivery"]["status"]


def test_an_unanswered_frame_goes_at_0_3_and_6_fails_at_9_and_the_next_goes_in_that_tick():
    desk = Desk()
    desk.post("A"), desk.post("B")
    assert desk.run(9) == ["0 A", "3 A", "6 A"]
    assert (desk.fate("A")[1], desk.fate("B")[1]) == ("in_flight", "pending")
    assert desk.run() == ["9 B"]
    assert desk.fate("A") == ("accepted", "failed") and desk.view("A")["stale"]


def test_a_foreign_or_late_reply_confirms_nothing_but_a_late_verdict_is_taken():
    desk = Desk()
    desk.post("A"), desk.post("B"), desk.post("C")
    desk.run(10)
    for foreign in (
        {"id": "B", "device": "D2"},
        {"id": "B", "dialect": "duster"},
        {"id": "B", "retained": True},
        {"id": "B", "channel": "relay"},
        {"id": "B", "generation": 4},
        {"id": "C"},
        {"id": ["B"]},
        {"id": "A"},
    ):
        desk.hear(state="confirmed", **foreign)
    assert desk.fate("A") == ("confirmed", "done") and not desk.view("A")["stale"]
    assert (desk.fate("B"), desk.fate("C")) == (("accepted", "in_flight"), ("accepted", "pending"))


def test_states_only_advance_and_seq_counts_within_one_boot():
    desk = Desk()
    desk.post("A")
    desk.run()
    seen = []
    for boot, seq, state, reason in (
        ("j-1", 9, "waiting", "busy"),
        ("j-1", 8, "waiting", "pacing"),
        ("j-2", 1, "waiting", "clock_untrusted"),
        ("j-2", 2, "executing", None),
        ("j-1", 10, "waiting", "busy"),
        ("j-2", 3, "confirmed", None),
        ("j-3", 4, "executing", None),
        ("j-3", 5, "unknown", "restart"),
    ):
        desk.hear(id="A", boot=boot, seq=seq, state=state, reason=reason)
        view = desk.view("A")
        seen.append((view["reason"] or view["state"], view["version"]))
    steps = [("busy", 3)] * 2 + [("clock_untrusted", 4)] + [("executing", 5)] * 2
    assert seen == steps + [("confirmed", 6)] * 3


def test_a_device_that_answers_uses_up_no_attempts_and_silence_keeps_the_last_state():
    desk = Desk()
    desk.post("A")
    for _ in range(6):
        desk.run(4)
        desk.hear(id="A", state="executing")
    assert desk.fate("A") == ("executing", "in_flight")
    desk.run(13)
    assert desk.fate("A") == ("executing", "failed") and desk.view("A")["stale"]


def test_only_what_was_never_sent_is_cancelled_or_expired_without_the_device():
    desk = Desk(attempts=None)
    desk.post("A", expires=5), desk.post("B", expires=5), desk.post("C")
    desk.run()
    desk.recall("C"), desk.recall("A")
    assert desk.run(7) == ["1 cancel A", "4 cancel A", "7 cancel A"]
    assert desk.frames[-1]["expiresAt"] == ZERO + 5
    assert [desk.fate(id)[0] for id in "ABC"] == ["accepted", "expired", "cancelled"]
    desk.hear(id="A", state="cancelled")
    assert desk.fate("A") == ("cancelled", "done") and desk.run(50) == []


def test_an_intent_waits_behind_a_stale_command_which_is_asked_after_but_never_resent():
    desk = Desk()
    desk.post("A", expires=50), desk.post("B", expectedGeneration=0), desk.post("C")
    assert desk.run(40) == ["0 A", "3 A", "6 A", "39 get A"]
    desk.hear(id="A", error="not_found", retry=False)
    assert desk.run(30) == ["69 cancel A"]
    assert desk.view("B")["delivery"]["waitsFor"] == "A"
    desk.hear(id="A", state="cancelled")
    assert desk.run() == ["70 B"]


def test_a_hold_keeps_back_its_own_channel_until_the_device_shows_it_lifted():
    desk = Desk()
    desk.post("A"), desk.post("B"), desk.post("C", channel="relay")
    desk.run()
    desk.hear(id="A", state="unknown", holds=True)
    assert desk.run() == ["1 state"]  # someone else may have resolved it already
    desk.answer_operation(drive={"heldBy": "A"})
    assert desk.run() == ["2 C"]
    desk.hear(id="C", state="confirmed")
    desk.queue.operate("D1", "resolve", id="A")
    assert desk.run(2) == ["3 resolve A"]
    desk.answer_operation(drive={"heldBy": None})
    desk.hear(id="A", state="unknown", holds=True)  # repeated, as on connecting
    assert desk.run() == ["5 B"]


def test_latest_replaces_only_its_like_and_recalls_one_in_flight():
    desk = Desk()
    desk.post("A", level="latest")
    desk.run()
    desk.post("B", level="latest"), desk.post("C"), desk.post("D", level="latest", command="jog")
    desk.post("E", level="latest", channel="relay"), desk.post("F", level=" Latest")
    desk.post("G", "D2", level="latest")
    assert [id for id in "ABCDEF" if desk.fate(id)[0] == "cancelled"] == ["B"]
    assert sorted(desk.run()) == ["1 G", "1 cancel A"]


def test_once_goes_out_once_even_across_a_restart():
    desk = Desk()
    desk.hear("availability", online=True)
    desk.post("A", level="once"), desk.post("B", level="once")
    assert desk.run(5) == ["0 A", "3 B"]
    desk.queue = Queue(desk.ledger, desk.policy)
    assert all(" get " in line for line in desk.run(100))
    assert desk.view("A")["delivery"]["copies"] == desk.view("B")["delivery"]["copies"] == 1


def test_frames_keep_the_minimum_interval_but_a_stop_does_not_wait():
    desk = Desk(min_interval=5)
    desk.post("A"), desk.post("B")
    desk.run()
    desk.hear(id="A", state="confirmed"), desk.hear(request="time", nonce="n")
    assert desk.run(5) == ["5 time", "5 B"]
    assert desk.frames[-2]["now"] == ZERO + 5
    desk.hear(id="B", state="confirmed"), desk.post("C")
    assert desk.run(5) == ["10 C"]
    desk.queue.operate("D1", "stop")
    assert desk.run() == ["11 stop"]


def test_a_conflict_about_another_senders_frame_does_not_close_a_running_command():
    desk = Desk()
    desk.post("A")
    desk.run()
    desk.hear(id="A", state="executing"), desk.hear(id="A", error="conflict", retry=False)
    desk.hear(id="A", state="confirmed")
    assert desk.fate("A") == ("confirmed", "done") and not desk.view("A")["delivery"]["error"]


def test_a_channel_name_that_no_board_can_have_is_refused():
    with pytest.raises(intake.Refusal) as refusal:
        Desk().post("A", channel="the north greenhouse roof window opener")
    assert "32 characters" in refusal.value.body["detail"]


def test_a_sleeper_is_sent_nothing_and_costs_no_attempts_until_it_is_heard():
    desk = Desk(awake=2)
    desk.post("A")
    assert desk.run(50) == [] and desk.fate("A")[1] == "pending"
    for wake in (50, 100):
        desk.hear("availability", online=True)
        assert desk.run(50) == [f"{wake} A"]
    assert desk.fate("A")[1] == "in_flight" and desk.queue.stale("D1", ZERO + desk.now)


def test_results_repeated_on_connecting_do_not_confirm_a_new_command_with_an_old_id():
    desk = Desk(presence=True)
    desk.post("A")
    assert desk.run(5) == []
    desk.hear("availability", online=True)
    assert desk.run() == ["5 state"]
    desk.hear(id="A", state="confirmed")
    desk.answer_operation(drive={"generation": 12})
    assert desk.run() == ["6 A"]
    desk.hear(id="A", error="conflict", retry=False), desk.hear(id="A", state="confirmed")
    assert desk.fate("A") == ("accepted", "failed")
    assert desk.view("A")["delivery"]["error"]["error"] == "conflict"
    assert desk.post("B", expectedGeneration=12)


def test_setting_the_clock_back_does_not_stall_the_queue():
    desk = Desk()
    desk.post("A")
    desk.run()
    desk.now = -500
    assert desk.run(4) == ["-497 A"]


@pytest.mark.parametrize(
    ("ours", "sql", "cause"),
    [(True, "PRAGMA user_version = 99", "newer"), (False, "CREATE TABLE t (x)", "another")],
)
def test_a_newer_or_foreign_database_is_refused_untouched(tmp_path, ours, sql, cause):
    path = tmp_path / "gateway.db"
    if ours:
        Store(path).close()
    other = sqlite3.connect(path)
    other.execute(sql)
    other.close()
    before = path.read_bytes()
    with pytest.raises(UsageError, match=cause):
        Store(path)
    assert path.read_bytes() == before
