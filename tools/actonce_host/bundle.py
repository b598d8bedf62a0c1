"""What one version on a board is made of: compiled modules, settings and the profile's files."""

import ast
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import mpy_cross

from actonce_host import resources
from actonce_host.errors import UsageError
from actonce_host.profile import Profile
from actonce_sim import Board

STARTUP = ("boot.py", "main.py")


def build(profile: Profile) -> dict[str, bytes]:
    """The contents of a version's folder, by path."""
    settings = {key: value for key, value in profile.settings.items() if key != "sim"}
    files = {"settings.json": json.dumps(settings, ensure_ascii=False, sort_keys=True).encode()}
    files |= {
        name: path.read_bytes() for name, path in profile.files.items() if path.suffix != ".py"
    }
    files |= profile.generated
    for name, source in sources(profile).items():
        files[name.removesuffix(".py") + ".mpy"] = _compile(name, source)
    return files


def sources(profile: Profile) -> dict[str, Path]:
    """Every module that this profile's setup modules may come to import, by its path on a board."""
    # The firmware's own choice of setup modules, which needs a fake `machine` to import.
    setup = Board({"channels": {}}, [str(resources.PACKAGE.parent)]).loader.load("actonce.setup")
    used = [config["kind"] for config in profile.settings["channels"].values()]
    wanted = [setup.module_name(name) for name in used + setup.enabled(profile.settings)]
    for name in STARTUP:
        wanted += _imports(resources.STARTUP / name, "")
    own = sorted({path.parent for path in profile.files.values() if path.suffix == ".py"})
    found: dict[str, Path] = {}
    while wanted:
        module = wanted.pop()
        stem, package = module.replace(".", "/"), module.rpartition(".")[0]
        folders = [resources.PACKAGE.parent] if module.split(".")[0] == "actonce" else own
        places = [(n, f / n) for f in folders for n in (f"{stem}/__init__.py", f"{stem}.py")]
        # What is not here is built into MicroPython, or is a name within a module.
        for name, path in [place for place in places if place[1].is_file()][:1]:
            if name not in found:
                found[name] = path
                wanted += [package] if package else []
                wanted += _imports(path, name.rpartition("/")[0].replace("/", "."))
    return dict(sorted(found.items()))


def _imports(path: Path, package: str) -> Iterator[str]:
    try:
        nodes: list[ast.AST] = [ast.parse(path.read_bytes(), path)]
    except SyntaxError as error:
        raise UsageError(f"{path}, line {error.lineno}: {error.msg}") from None
    while nodes:
        node = nodes.pop()
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = [package.rsplit(".", node.level - 1)[0]] if node.level else []
            module = ".".join(filter(None, [*parents, node.module]))
            yield from [module, *(f"{module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            nodes += node.orelse
        else:
            nodes += ast.iter_child_nodes(node)


def _compile(name: str, source: Path) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "out.mpy")
        # Named by its path on the board, so that every host compiles the same bytes.
        process = mpy_cross.run("-s", name, "-o", str(output), str(source), stderr=subprocess.PIPE)
        complaint = process.communicate()[1].decode(errors="replace")
        if process.returncode:
            raise UsageError(f"MicroPython cannot compile {name}:\n{complaint.strip()}")
        return output.read_bytes()
