"""Channel kinds: what a command means, and what counts as evidence. No pins here."""
