"""Lets time pass under `duehook dev`, for the demonstration and the tests."""

import time

from duehook_client import AuthenticatedClient
from duehook_client.api.dev import advance_clock
from duehook_client.models import Clock, ClockChange

from database import Database
from settings import expect

PATIENCE_SECONDS = 30


def advance(db: Database, duehook: AuthenticatedClient, span: str) -> None:
    """duehook knows nothing of a write that is still in the outbox, so that goes first."""
    wait_for_relay(db)
    expect(Clock, advance_clock.sync(client=duehook, body=ClockChange(advance=span)))


def wait_for_relay(db: Database) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while db.execute("SELECT FROM duehook_outbox.writes LIMIT 1").rowcount:
        if time.monotonic() > deadline:
            raise TimeoutError("writes wait in the outbox: is `duehook outbox relay` running?")
        time.sleep(0.005)
