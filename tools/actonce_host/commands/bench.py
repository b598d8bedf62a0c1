import argparse
import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from actonce_host.bench import chart, figures
from actonce_host.errors import UsageError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.add_argument("--commands", type=int, default=100000, help="length of the wear run")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw them, as SVG")


def run(args: argparse.Namespace) -> int:
    if args.commands < 100:
        raise UsageError("--commands must be 100 or more")
    with tempfile.TemporaryDirectory() as folder:
        results = figures.measure(
            Path(folder), args.commands, lambda name: print(f"measuring {name}", file=sys.stderr)
        )
    if args.chart:
        args.chart.write_text(chart.draw(results))
    if args.json:
        table = {figure.key: asdict(figure) | {"met": figure.met} for figure in results}
        print(json.dumps({"commands": args.commands, "figures": table}, indent=1))
        return 0
    print(f"{'':54}{'actonce':>14}{'baseline':>14}{'target':>14}")
    for figure in results:
        cells = [
            "" if value is None else f"{chart.number(value)} {figure.unit}".strip()
            for value in (figure.value, figure.baseline, figure.target)
        ]
        verdict = {True: "met", False: "MISSED", None: ""}[figure.met]
        print(f"{figure.title:54}{''.join(cell.rjust(14) for cell in cells)}  {verdict}".rstrip())
    return 0
