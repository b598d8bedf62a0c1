"""Plans the jobs of actonce_sim.torture, runs each in a process of its own, and sums them up."""

import gzip
import json
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from actonce_host import resources
from actonce_host.errors import UsageError
from actonce_host.torture import oracle
from actonce_sim.torture.planted import PLANTS

RUNTIMES = ("cpython", "micropython")
PARTS = ("sweep", "storm", "planted", "flips", "fuzz")
HANG_S = 1800  # a job takes under a minute on an idle core


@dataclass
class Result:
    title: str
    counts: Counter[str] = field(default_factory=Counter)
    violations: list[str] = field(default_factory=list)
    output: dict[str, Any] = field(default_factory=dict)


@dataclass
class Job:
    """Jobs with one title are summed. `runtime` may be "both" for frames, which are compared."""

    task: str
    runtime: str
    options: dict[str, Any]
    title: str = ""

    def run(self) -> Result:
        if self.runtime == "both":
            return self._compare()
        result = self._execute(self.runtime)
        if rule := self.options.get("until"):
            caught = [text for text in result.violations if text.startswith(rule + ":")]
            name, seeds = self.options["plant"], result.counts["seeds"]
            if caught:
                return Result(result.title, Counter({f"storms until {name} broke {rule}": seeds}))
            return Result(result.title, violations=[f"{name} was not caught", *result.violations])
        return result

    def _execute(self, runtime: str) -> Result:
        result = Result(self.title or f"{self.task} on {runtime}")
        job = {"task": self.task, "paths": resources.board_paths(), **self.options}
        arguments = ["-m", "actonce_sim.torture", json.dumps(job)]
        command, environment = [sys.executable, *arguments], None
        if runtime == "micropython":
            command = resources.micropython(*arguments, heap="32M")
            environment = resources.micropython_environment()
        try:
            done = subprocess.run(
                command,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=None if self.options.get("trace") else subprocess.PIPE,
                text=True,
                errors="replace",
                timeout=HANG_S,
            )
        except subprocess.TimeoutExpired:
            result.violations.append(f"hang: {self.options}")
            return result
        if done.returncode:
            last_words = (done.stderr or done.stdout)[-1500:]
            result.violations.append(f"crash: {self.options}: exit {done.returncode}\n{last_words}")
            return result
        # MicroPython prints the errors of files that a power cut left open.
        report = json.loads(next(line for line in done.stdout.splitlines() if line[:1] == "{"))
        result.counts.update(report["counts"])
        result.violations = [f"{rule}: {text}" for rule, text in report["violations"]]
        result.output = report["output"]
        return result

    def _compare(self) -> Result:
        first, second = [self._execute(runtime) for runtime in RUNTIMES]
        result = Result("frames on both runtimes", first.counts)
        result.violations = first.violations + second.violations
        if not result.violations:
            verdicts = first.output["verdicts"], second.output["verdicts"]
            result.violations = oracle.compare(self.options["seed"], *verdicts, result.counts)[:5]
        return result


def plan(
    part: str, seed: int = 1, quick: bool = False, runtimes: tuple[str, ...] = RUNTIMES
) -> list[Job]:
    """`quick` is the slice that the test suite runs."""
    jobs = []
    if part == "sweep":
        for runtime in runtimes:
            for index in range(1 if quick else 8):
                options = {"seed": seed, "part": index, "parts": 97 if quick else 8}
                jobs.append(Job("sweep", runtime, options))
    elif part == "storm":
        # MicroPython takes three times as long, so it gets a twentieth of the seeds, and five to
        # a process, as its heap fragments until no flash image fits.
        for runtime, first, count in ((runtimes[0], 0, 950), (runtimes[-1], 950, 50)):
            size = 50 if runtime == "cpython" else 5
            for start in range(first, first + (1 if quick else count), size):
                options = {"seed": seed + start, "count": max(1, size // 12) if quick else size}
                jobs.append(Job("storm", runtime, options, "storm"))
    elif part == "planted":
        for name, (rule, _) in list(PLANTS.items())[: 6 if quick else None]:
            options = {"seed": seed, "count": 60, "plant": name, "until": rule}  # type: ignore[dict-item]
            jobs.append(Job("storm", runtimes[0], options, "planted faults"))
    elif part == "flips":
        for index in range(1 if quick else 6):
            options = {"seed": seed + index, "stride": 1024 if quick else 32}
            jobs.append(Job("flips", runtimes[-1], options))
    else:
        scale = 1 if quick else 10
        for index in range(1 if quick else 4):
            options = {"seed": seed + index, "count": 3000 * scale, "live": 5 if quick else 10}
            jobs.append(Job("frames", "both" if len(runtimes) > 1 else runtimes[0], options))
        for runtime in runtimes:
            options = {"seed": seed, "count": 2000 * scale**2, "files": 40 * scale}
            jobs.append(Job("records", runtime, options))
            for index in range(1 if quick else 11):  # MicroPython slows as its heap fills
                options = {"seed": seed + index, "count": 40 if quick else 200}
                jobs.append(Job("stream", runtime, options))
    return jobs


def save_image(stem: Path) -> None:
    """Write STEM.img.gz as MicroPython leaves it, and STEM.json with its NVS and answers."""
    with tempfile.NamedTemporaryFile() as image:
        result = Job("make-image", "micropython", {"image": image.name}).run()
        if result.violations:
            raise UsageError(result.violations[0])
        Path(f"{stem}.img.gz").write_bytes(gzip.compress(image.read(), mtime=0))
    # Unescaped, as MicroPython's json would split a surrogate pair.
    pairs = result.output.pop("records")
    records = ",\n".join(json.dumps(pair, sort_keys=True, ensure_ascii=False) for pair in pairs)
    head = json.dumps(result.output, sort_keys=True).removesuffix("}")
    Path(f"{stem}.json").write_text(f'{head}, "records": [\n{records}\n]}}\n', "utf-8")


def open_image(stem: Path, runtime: str) -> Result:
    """Boot what save_image() wrote, and hold it to its answers."""
    with tempfile.NamedTemporaryFile(buffering=0) as image:
        image.write(gzip.decompress(Path(f"{stem}.img.gz").read_bytes()))
        options = {"image": image.name, "expected": f"{stem.absolute()}.json"}
        return Job("open-image", runtime, options).run()
