"""The radio's key and UART, and what a meter needs in order to sleep."""

import re

from actonce_host.profile import Profile

KEY_VARIABLE = "ACTONCE_RADIO_KEY"
KEY_CURE = "a key is 32 hex digits, as from `openssl rand -hex 16`"
_WAKE_PINS = {"esp32": (0, 2, 4, *range(12, 16), 25, 26, 27, *range(32, 40)), "esp32s3": range(22)}


def is_key(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-fA-F]{32}", text))


def check(profile: Profile) -> None:
    chip = profile.settings["device"].get("chip", "esp32")
    if profile.uses("radio"):
        _check_radio(profile, chip)
    meters = {n: c for n, c in profile.settings["channels"].items() if c["kind"] == "meter"}
    if not profile.uses("sleep"):
        return
    if len(meters) > 1:
        profile.warnings.append("sleep: only one meter can wake the board, so it will stay awake")
    for name, config in meters.items():
        if "pulse_pin" in config and config["pulse_pin"] not in _WAKE_PINS.get(chip, ()):
            profile.warnings.append(
                f"channels.{name}.pulse_pin: it cannot wake an {chip}, so the board will stay "
                "awake to count; use an RTC pin of an esp32 or esp32s3"
            )


def _check_radio(profile: Profile, chip: str) -> None:
    radio, problems = profile.settings["radio"], profile.problems
    secrets = profile.path.with_suffix(".secrets.toml").name
    if radio.get("dialect") == "text":
        if "key" in radio:
            problems.append("radio.key: text lines are obeyed without it; remove it or the dialect")
    elif "key" not in radio:
        profile.warnings.append(f"radio.key: the radio is off until {secrets} has it; {KEY_CURE}")
    elif not is_key(radio["key"]):
        problems.append(f"radio.key: {KEY_CURE}")
    if radio.get("uart") == 2 and chip == "esp32c3":
        problems.append("radio.uart: an esp32c3 has no UART 2; use 1")
