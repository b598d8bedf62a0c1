"""Ways in and out: they move bytes, and never wait."""
