"""A late bid keeps a lot open for longer. When it closes, the best bid becomes an order."""

from duehook_client import AuthenticatedClient
from duehook_client.api.expiries import extend_expiry
from duehook_client.models import Extension, Job, Problem

import orders
from database import Database, set_expiry
from settings import expect

DURATION = "1h"
TIME_TO_ANSWER_A_BID = "2m"


def open_lot(db: Database, item: str) -> int:
    with db.transaction():
        [(lot,)] = db.execute("INSERT INTO shop.lots (item) VALUES (%s) RETURNING id", [item])
        event = {"type": "lot.closed", "lot": lot}
        set_expiry(db, f"lot-{lot}", {"to": "shop", "delay": DURATION, "json": event})
    return int(lot)


def bid(db: Database, duehook: AuthenticatedClient, lot: int, bidder: str, cents: int) -> bool:
    """Returns whether the bid counts.

    The bidder needs that answer now, so this calls the API and not the outbox.
    """
    with db.transaction():
        # The row stays locked until the commit, so `close` cannot miss a bid that was in time.
        lower = "SELECT FROM shop.lots WHERE id = %s AND is_open AND cents < %s FOR UPDATE"
        if not db.execute(lower, [lot, cents]).rowcount:
            return False
        extension = Extension(delay=TIME_TO_ANSWER_A_BID, before_due=True)
        answer = extend_expiry.sync(f"lot-{lot}", client=duehook, body=extension)
        # The lot's time is over, or it has not begun because the relay has yet to set it.
        if isinstance(answer, Problem) and answer.code in ("already_due", "not_found"):
            return False
        expect(Job, answer)
        update = "UPDATE shop.lots SET bidder = %s, cents = %s WHERE id = %s"
        db.execute(update, [bidder, cents, lot])
    return True


def close(db: Database, lot: int) -> None:
    with db.transaction():
        update = """UPDATE shop.lots SET is_open = false
                    WHERE id = %s AND is_open RETURNING bidder, item, cents"""
        for bidder, item, cents in db.execute(update, [lot]):
            if bidder is not None:
                orders.place(db, bidder, item, cents)
