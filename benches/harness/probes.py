"""What a duehook node says of itself, and what it holds open."""

from __future__ import annotations

import http.client
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from stack import ADMIN_TOKEN, StackError

from .systems import System

ESTABLISHED = "01"


def metric(system: System, series: str) -> float:
    """The value of a name with its labels, which is 0 until the node has counted one."""
    with closing(http.client.HTTPConnection("127.0.0.1", system.server.port, timeout=300)) as api:
        api.request("GET", "/metrics", headers={"authorization": f"Bearer {ADMIN_TOKEN}"})
        reply = api.getresponse()
        text = reply.read().decode()
    if reply.status != http.HTTPStatus.OK:
        raise StackError(f"GET /metrics: {reply.status}")
    samples = (line.rpartition(" ") for line in text.splitlines())
    return sum(float(value) for name, _, value in samples if name == series)


def timed_ms(system: System, key: str, method: str, path: str, body: object = None) -> float:
    started = time.perf_counter()
    system.call(key, method, path, body)
    return (time.perf_counter() - started) * 1000


def count(system: System, key: str, state: str) -> int:
    return int(system.call(key, "GET", "/v1/stats")["counts"][state])


def connections_to(origin: str) -> int:
    port = f":{int(origin.rpartition(':')[2]):04X}"
    rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
    return sum(row[2].endswith(port) and row[3] == ESTABLISHED for row in rows)


def wait_until(what: str, is_so: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not is_so():
        if time.monotonic() > deadline:
            raise StackError(f"waited {seconds:g} s in vain until {what}")
        time.sleep(0.1)


@contextmanager
def refusing_url() -> Iterator[str]:
    """A receiver that is down. Its port is held, so that no other program can take it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
