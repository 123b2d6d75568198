"""One node for all the tests, and a tenant for each. Run them with `scripts/check-interop`."""

import os
from collections.abc import Iterator

import pytest
from collector import Collector
from loopback import serve
from provider import Provider
from receiver import Receiver
from tenant import Tenant

from stack import Duehook


@pytest.fixture(scope="session")
def collector() -> Iterator[Collector]:
    collector = Collector()
    with serve(collector.app) as collector.url:
        yield collector


@pytest.fixture(scope="session")
def node(collector: Collector) -> Iterator[Duehook]:
    """It logs all that it can, so that a secret in any line would be found."""
    settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "DUEHOOK_LOG": "trace"}
    with Duehook(os.environ["INTEROP_BINARY"], **settings) as node:
        yield node


@pytest.fixture
def tenant(node: Duehook) -> Tenant:
    return Tenant(node, f"interop-{os.urandom(4).hex()}")


@pytest.fixture
def receiver() -> Iterator[Receiver]:
    receiver = Receiver()
    with serve(receiver.app) as origin:
        receiver.url = f"{origin}/hook"
        yield receiver


@pytest.fixture
def provider(monkeypatch: pytest.MonkeyPatch) -> Iterator[Provider]:
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    provider = Provider()
    with serve(provider.app) as provider.url:
        yield provider
