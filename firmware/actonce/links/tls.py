"""TLS that verifies the broker. The `ssl` module would verify nothing by default."""

import tls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _read(path: str) -> "Any":
    with open(path, "rb") as file:
        return file.read()


class Tls:
    def __init__(self, host: str, ca_file: str, cert_file: str = "", key_file: str = "") -> None:
        self._host = host
        self._context: Any = tls.SSLContext(tls.PROTOCOL_TLS_CLIENT)
        self._context.verify_mode = tls.CERT_REQUIRED  # type: ignore[attr-defined]
        self._context.load_verify_locations(_read(ca_file))
        if cert_file:
            self._context.load_cert_chain(_read(cert_file), _read(key_file))

    def __call__(self, sock: "Any") -> "Any":
        return self._context.wrap_socket(
            sock, server_hostname=self._host, do_handshake_on_connect=False
        )
