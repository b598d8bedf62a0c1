"""JSON's escapes, and text beyond ASCII. A board loads this only once a frame has either."""

import json


def escaped_end(data: bytes, at: int) -> int:
    """Where the string that opens at `at` closes, or -1 if it does not or has a bad escape."""
    end = data.find(b'"', at + 1)
    escape = data.find(b"\\", at, end)
    while end > 0 and escape > 0:
        code = data[escape + 1]
        digits = data[escape + 2 : escape + 6] if code == 0x75 else b""
        if code not in b'"\\/bfnrtu' or digits.lower().strip(b"0123456789abcdef"):
            return -1
        if escape + 1 == end:
            end = data.find(b'"', end + 1)
        escape = data.find(b"\\", escape + 2, end)
    return end


def unescape(token: str) -> str:
    """Join surrogate pairs as CPython does. A lone half cannot be encoded, so it is U+FFFD."""
    for letter in token:
        # MicroPython's decode() lets overlong forms, surrogates and too high numbers through.
        if chr(ord(letter)) != letter or ord(letter) >> 11 == 0x1B:
            raise ValueError
    letters: list[str] = []
    high = 0
    for letter in json.loads(token):
        code = ord(letter)
        if high and code >> 10 == 0x37:
            letters[-1] = chr(0x10000 + ((high & 0x3FF) << 10 | code & 0x3FF))
        else:
            letters.append("\ufffd" if code >> 11 == 0x1B else letter)
        high = code if code >> 10 == 0x36 else 0
    return "".join(letters)
