"""Runs each remote command at most once, and tells the truth about it.

The public names are in actonce.api. Nothing is imported here, so that boot.py can release the
outputs before the rest of the firmware is read from flash.
"""

__version__ = "0.1.0"
