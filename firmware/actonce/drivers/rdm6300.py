"""The RDM6300, a 125 kHz card reader that repeats one frame while a card is near.

A frame is STX, five bytes as ten hex digits, their XOR as two more, and ETX.
"""

from machine import UART


class Rdm6300:
    def __init__(self, uart: int, pin: int) -> None:
        # Without tx=-1 the UART takes its default pin, which may be a relay's or the flash chip's.
        self._uart = UART(uart, baudrate=9600, tx=-1, rx=pin)
        self._pending = b""

    def read(self) -> "bytes | None":
        """The next card, or None once all that the reader has sent is used up."""
        for _ in range(20):  # more than the UART's buffer holds
            if not self._uart.any():
                break
            frame = self._pending + (self._uart.read(14 - len(self._pending)) or b"")
            start = frame.rfind(b"\x02")
            self._pending = frame[start:] if start >= 0 else b""
            if len(self._pending) == 14:
                self._pending = b""
                digits = frame[1:13].lower()
                if frame[13] == 3 and not digits.strip(b"0123456789abcdef"):
                    data = bytes.fromhex(digits.decode())
                    check = data[0] ^ data[1] ^ data[2] ^ data[3] ^ data[4]
                    # Interference comes as all zeros, whose checksum is right.
                    if check == data[5] and any(data):
                        return data[:5]
        return None
