"""Each test has a tenant and a receiver of its own. `scripts/check-qstash` provides the node."""

import asyncio
import threading

import httpx
import pytest
from qstash import AsyncQStash, Receiver
from support import NODE, Inbox, Tenant


@pytest.fixture(scope="session")
def http():
    with httpx.Client(base_url=NODE, timeout=30) as client:
        yield client


@pytest.fixture
def tenant(http):
    return Tenant(http)


@pytest.fixture
def client(tenant):
    return tenant.client()


@pytest.fixture
def inbox(tenant):
    keys = tenant.call("GET", "/v2/keys")
    with Inbox(Receiver(keys["current"], keys["next"])) as inbox:
        threading.Thread(target=inbox.serve_forever, args=[0.01]).start()
        yield inbox
        inbox.shutdown()
        tenant.close()
    assert inbox.unverified == []


@pytest.fixture
def gate():
    """Holds back a reply until it is set."""
    gate = threading.Event()
    yield gate
    gate.set()


class Awaited:
    """Has the asyncio client, or a part of it, look like the blocking one."""

    def __init__(self, inner, loop):
        self.inner, self.loop = inner, loop

    def __getattr__(self, name):
        return Awaited(getattr(self.inner, name), self.loop)

    def __call__(self, *args, **options):
        return self.loop.run_until_complete(self.inner(*args, **options))


@pytest.fixture(params=["blocking", "asyncio"])
def sdk(request, tenant):
    """Each of the SDK's two clients in turn."""
    if request.param == "blocking":
        yield tenant.client()
    else:
        loop = asyncio.new_event_loop()
        yield Awaited(AsyncQStash(tenant.key, base_url=NODE, retry=False), loop)
        loop.close()
