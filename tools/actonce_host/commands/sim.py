import argparse
import signal
import sys
import tempfile
from pathlib import Path

from actonce_host import brokers, profile
from actonce_host.errors import UsageError
from actonce_host.simulator import Simulator


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("profile", nargs="?", default="bench", help="a file, or a board's name (default: bench)")
    add("--device", help="the device's name, in place of the profile's")
    add("--broker", metavar="HOST:PORT", help="default: an embedded broker on loopback")
    add("--flash", type=Path, metavar="IMAGE", help="made if missing (default: a temporary one)")
    add("--trace", type=Path, metavar="FILE", help="append a JSON line per coil or motor change")
    add("--runtime", choices=["cpython", "micropython"], default="cpython", type=str.lower)
    several = {"action": "extend", "nargs": "+", "default": []}
    add("--fault", metavar="NAME", help="such as no-clock or drive:jam", **several)  # type: ignore[arg-type]
    add("--set", metavar="KEY=VALUE", help="override a profile key", **several)  # type: ignore[arg-type]
    add("--uart", type=Path, metavar="PATH", help="link PATH to the radio's pseudo-terminal")
    add("--console", type=Path, metavar="PATH", help="link PATH to the USB console's")
    add("--deployed", action="store_true", help="run the code on the image (needs micropython)")


def run(args: argparse.Namespace) -> int:
    if args.deployed and args.runtime != "micropython":
        raise UsageError("a deployed image holds .mpy files: add --runtime micropython")
    overrides = ["radio.enabled=true"] if args.uart else []
    overrides += ["console.enabled=true"] if args.console else []
    overrides += [f"device.name={args.device}"] if args.device else []
    chosen = profile.load(args.profile, overrides + args.set)
    for warning in chosen.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    mqtt = chosen.settings.get("mqtt", {})
    broker = brokers.address(args.broker) if args.broker else None
    if mqtt and not broker:
        broker = brokers.start_embedded(1883)
        for key in ("ca_file", "cert_file", "key_file", "user", "password"):
            mqtt.pop(key, None)
    uarts = {0: args.console} if args.console else {}
    if args.uart:
        uarts[chosen.settings["radio"].get("uart", 1)] = args.uart
    where = f"broker {broker[0]}:{broker[1]}" if broker else "no broker"
    print(f"simulating {chosen.settings['device']['name']} on {args.runtime}, {where}", flush=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with tempfile.TemporaryDirectory() as scratch:
        flash = args.flash or Path(scratch, "flash.img")
        faults = [fault.strip().lower() for fault in args.fault]
        with Simulator(
            chosen, flash, broker, args.trace, args.runtime, faults, uarts, args.deployed
        ) as simulator:
            return simulator.process.wait()
