"""What the shop sets up in duehook when it starts."""

from typing import TypeVar

from duehook_client import AuthenticatedClient
from duehook_client.api.destinations import put_destination
from duehook_client.api.flows import put_flow
from duehook_client.api.schedules import put_schedule
from duehook_client.api.secrets import get_signing_secret
from duehook_client.models import (
    Destination,
    Flow,
    NewDestination,
    NewFlow,
    NewKeyLimits,
    NewRetry,
    NewSchedule,
    Schedule,
    SigningSecret,
)

Answer = TypeVar("Answer")


def expect(kind: type[Answer], answer: object) -> Answer:
    """The generated client returns a refusal, and does not raise it."""
    if not isinstance(answer, kind):
        raise RuntimeError(f"duehook answered {answer}")
    return answer


def signing_secret(duehook: AuthenticatedClient) -> str:
    return str(expect(SigningSecret, get_signing_secret.sync(client=duehook)).signing_secret)


def set_up(duehook: AuthenticatedClient, hook_url: str) -> None:
    # Jobs name this destination, so those that wait follow the shop to a new address.
    shop = NewDestination(url=hook_url, retry=NewRetry(max_attempts=72))
    expect(Destination, put_destination.sync("shop", client=duehook, body=shop))

    # Each customer's parcels are packed in the order of their payments.
    packing = NewFlow(ordered=True, per_key=NewKeyLimits(rate_per_second=10))
    expect(Flow, put_flow.sync("packing", client=duehook, body=packing))

    report = NewSchedule(to="shop", cron="0 6 * * *", json={"type": "report.due"})
    expect(Schedule, put_schedule.sync("daily-report", client=duehook, body=report))
