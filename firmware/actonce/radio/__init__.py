"""A slow UART radio and its two dialects. See docs/meter.md and docs/radio.md."""
