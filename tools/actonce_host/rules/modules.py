"""The user's own kinds and extensions. A fault in one would fail every start of the board."""

import symtable

from actonce_host.profile import Profile


def check(profile: Profile) -> None:
    wanted = {config["kind"]: "channel" for config in profile.settings["channels"].values()}
    wanted |= dict.fromkeys(profile.settings["device"].get("extensions", []), "attach")
    for name, function in wanted.items():
        if name not in profile.files:
            continue
        try:
            names = symtable.symtable(profile.files[name].read_text("utf-8-sig"), name, "exec")
        except (SyntaxError, ValueError) as error:
            profile.problems.append(f"{name}: {error}")
        else:
            if function not in names.get_identifiers():
                profile.problems.append(f"{name}: define {function}() in it; see docs/api.md")
