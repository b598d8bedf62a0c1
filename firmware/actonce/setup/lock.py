from actonce.cards import CardList
from actonce.channels.lock import Doorman, Lock
from actonce.drivers.pins import output
from actonce.setup import contact_from, pick

TYPE_CHECKING = False
if TYPE_CHECKING:
    from actonce.app import App
    from interfaces import Document


def channel(app: "App", name: str, config: "Document") -> Lock:
    coil = output(config.pop("pin"), config.pop("active_low", False))
    feedback = contact_from(config, "feedback")
    cards = CardList(name, config.pop("digest_salt", ""))
    pin, uart = config.pop("reader_pin", None), config.pop("reader_uart", 1)
    options = pick(config, "card_gap_ms")
    lock = Lock(name, app.clock, coil, cards, feedback, **config)
    if pin is not None:
        from actonce.drivers.rdm6300 import Rdm6300

        app.readers.append(Doorman(app, lock, Rdm6300(uart, pin).read, **options).step)
    return lock
