"""An integer in NVS, which lives outside the filesystem and so outlasts its loss."""

from esp32 import NVS


class NvsInteger:
    def __init__(self, key: str) -> None:
        self._nvs = NVS("actonce")
        self._key = key

    def load(self) -> "int | None":
        try:
            value: int = self._nvs.get_i32(self._key)
            return value
        except OSError as error:
            if error.args[0] != -0x1102:  # ESP_ERR_NVS_NOT_FOUND
                raise
            return None

    def store(self, value: int) -> None:
        self._nvs.set_i32(self._key, value)
        self._nvs.commit()
