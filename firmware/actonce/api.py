"""The public Python API (docs/api.md). Every other module may change between releases."""

from actonce.channel import Args, Channel, Rejected
from actonce.clock import Clock
from actonce.controller import Controller
from actonce.native import Native
from actonce.recovery import open_journal

__all__ = ["Args", "Channel", "Clock", "Controller", "Native", "Rejected", "open_journal"]
