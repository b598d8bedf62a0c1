"""Relays, actuators and the local inputs that act on them."""

from collections.abc import Iterator

from actonce_host.profile import Profile, Table, keys_of

_SWITCHED = {"toggle": ["relay", "latching", "lock"], "follow": ["relay", "latching"]}


def check(profile: Profile) -> None:
    channels = profile.settings["channels"]
    if not channels:
        profile.warnings.append("[channels]: there are none; add one, such as [channels.relay]")
    starts_on: dict[str, str] = {}
    for name, config in channels.items():
        where = f"channels.{name}"
        if config["kind"] == "actuator":
            profile.problems += [f"{where}.{problem}" for problem in _actuator(config)]
        if config["kind"] == "relay" and config.get("on_boot") == "on" and "interlock" in config:
            first = starts_on.setdefault(config["interlock"], name)
            if first != name:
                profile.problems.append(
                    f"{where}.on_boot: {first} starts on too, in the same interlock; keep one"
                )
    for name, config in profile.settings.get("inputs", {}).items():
        kinds = _SWITCHED.get(config["action"])
        allowed = [each for each in channels if not kinds or channels[each]["kind"] in kinds]
        if config.get("channel") not in allowed and (kinds or "channel" in config):
            wanted = " or ".join(kinds or ["any"])
            profile.problems.append(
                f"inputs.{name}.channel: name a channel of {wanted} kind; "
                f"there is {', '.join(allowed) or 'none'}"
            )
        if name in channels:
            profile.problems.append(f"inputs.{name}: a channel has that name too; rename one")
    for name in profile.settings.get("sim", {}).keys() - channels.keys():
        profile.warnings.append(f"sim.{name}: no channel has that name, so it does nothing")


def _actuator(config: Table) -> Iterator[str]:
    keys = keys_of("kinds/actuator")
    low_mv, high_mv = (config.get(key, keys[key]["default"]) for key in ("min_mv", "max_mv"))
    if config.get("min_um", 0) >= config["max_um"]:
        yield "max_mm: it must be above min_mm"
    if low_mv >= high_mv:
        yield "max_mv: it must be above min_mv"
    for key, stored, other in (
        ("calibration_mv", "calibration_mv", "calibration_um"),
        ("calibration_mm", "calibration_um", "calibration_mv"),
    ):
        if stored in config and other not in config:
            yield f"{key}: give both calibration_mv and calibration_mm, or neither"
        elif stored in config and config[stored][0] == config[stored][1]:
            yield f"{key}: its two values must differ; take them far apart"
    if not all(low_mv <= each <= high_mv for each in config.get("calibration_mv", ())):
        yield f"calibration_mv: keep it within min_mv and max_mv, {low_mv} to {high_mv}"
    for key in ("duty_percent", "pwm_hz"):
        if key in config and "enable_pin" not in config:
            yield f"{key}: it needs enable_pin; add that, or leave this out"
