"""Scripts that mpremote runs on a board. They are MicroPython, and are never stored there."""
