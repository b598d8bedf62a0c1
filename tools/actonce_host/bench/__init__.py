"""`actonce bench`: figures from real MicroPython, each beside a baseline from the same run."""
