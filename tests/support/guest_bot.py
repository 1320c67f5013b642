"""A second Telegram bot behind the address of the first, as a pasted token needs it."""

import time
from contextlib import contextmanager
from unittest.mock import patch

from tests.support.polled_telegram import PolledTelegram


@contextmanager
def guest_of(host, agent):
    with PolledTelegram(f"{agent}.bot") as guest:
        guest.token = f"7000000003:AAloopback-token-of-{agent}-0123456789"
        guest.me = {**guest.me, "id": 7000000003, "username": "GuestBot"}
        own = host.handle

        def handle(call):
            if not call.path.startswith(f"/bot{guest.token}/"):
                return own(call)
            # The host's lock is held here, and a long poll of the guest's would keep it.
            host._changed.release()
            try:
                with guest._changed:
                    answer = guest.handle(call)
                    guest._changed.notify_all()
                    return answer
            finally:
                host._changed.acquire()

        with patch.object(host, "handle", handle):
            yield guest


def eventually(condition, seconds=60):
    deadline = time.time() + seconds
    while not (found := condition()):
        assert time.time() < deadline
        time.sleep(0.05)
    return found
