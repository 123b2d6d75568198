"""Plays an hour in the shop, beside `duehook dev` and `duehook outbox relay`."""

import os

from duehook_client import AuthenticatedClient

import auction
import clock
import hooks
import orders
from database import Database, connect, create_tables


def play(db: Database, duehook: AuthenticatedClient) -> None:
    def wait(span: str) -> None:
        clock.advance(db, duehook, span)
        print(f"{span} later:")
        for row in db.execute("SELECT customer, item, state FROM shop.orders ORDER BY id"):
            print("  {}'s {} is {}".format(*row))

    kettle = orders.place(db, "Ann", "kettle", 2500)
    orders.place(db, "Bob", "lamp", 4000)
    vase = auction.open_lot(db, "vase")
    orders.pay(db, kettle)
    wait("59m")
    orders.ship(db, duehook, kettle)
    print("Cy's bid counts:", auction.bid(db, duehook, vase, "Cy", 9000))
    wait("5m")
    print("Di's bid counts:", auction.bid(db, duehook, vase, "Di", 9500))


def main() -> None:
    url = os.environ.get("DUEHOOK_URL", "http://127.0.0.1:8080")
    duehook = AuthenticatedClient(url, token=os.environ["DUEHOOK_API_KEY"])
    database_url = os.environ["DUEHOOK_OUTBOX_URL"]
    with duehook, connect(database_url) as db:
        create_tables(db)
        with hooks.receiving(duehook, database_url):
            play(db, duehook)


if __name__ == "__main__":
    main()
