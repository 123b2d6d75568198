"""The schedulers under test, each started fresh, and what can be seen of them from outside."""

from __future__ import annotations

import http.client
import json
import os
import re
import sqlite3
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import node_packages
from stack import ROOT, Duehook, Postgres, RabbitMQ, Redis, Server, StackError

from .awa import Awa
from .restate import Restate, restate

MODES = ("embedded", "cluster")
PEERS = ("bullmq", "graphile")
SYSTEMS = MODES + PEERS
ALL_SYSTEMS = (*SYSTEMS, "restate", "awa")
"""The last two run only when they are named, and count in no ratio."""
ON_POSTGRES = ("cluster", "graphile")
MB = 1_000_000
JOINING_SECONDS = 2
"""A node is ready before it has subscribed at the broker."""
PEERS_FOLDER = ROOT / "benches/peers"


class Peer(Server):
    """BullMQ or Graphile Worker behind duehook's routes for creating and cancelling jobs."""

    def __init__(self, name: str, backend: Server, env: dict[str, str]) -> None:
        node_packages.install(PEERS_FOLDER)
        super().__init__()
        self.command = [
            "node",
            str(PEERS_FOLDER / "peer.js"),
            name,
            str(self.port),
            str(backend.port),
        ]
        self.env = env

    def new_key(self, tenant: str) -> str:
        return tenant


@dataclass(frozen=True)
class System:
    """A scheduler's own process, and the services behind it."""

    server: Peer | Restate | Awa | Duehook
    services: list[Server]

    @property
    def database(self) -> Postgres | None:
        return next((service for service in self.services if isinstance(service, Postgres)), None)

    def call(self, key: str, method: str, path: str, body: object = None) -> dict[str, Any]:
        """One API request, which must succeed."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.port, timeout=300)) as api:
            headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
            api.request(method, path, None if body is None else json.dumps(body), headers)
            reply = api.getresponse()
            content = reply.read()
        if reply.status >= http.HTTPStatus.MULTIPLE_CHOICES:
            raise StackError(f"{method} {path}: {reply.status} {content[:300]!r}")
        answer: dict[str, Any] = json.loads(content)
        return answer

    def new_keys(self, tenants: int) -> list[str]:
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(self.server.new_key, (f"bench-{n}" for n in range(tenants))))

    @contextmanager
    def more_nodes(self, count: int, **env: str) -> Iterator[None]:
        """Adds nodes to a cluster, for the length of the block."""
        urls = {name: value for name, value in self.server.env.items() if name.endswith("_URL")}
        with ExitStack() as stack:
            for _ in range(count):
                node = stack.enter_context(Duehook(self.server.command[0], **env, **urls))
                System(node, self.services).wait_until_ready()
            time.sleep(JOINING_SECONDS)
            yield

    def wait_until_ready(self) -> None:
        while not self._ready():
            if not self.server.running():
                raise StackError("the server stopped before it was ready")
            time.sleep(0.005)

    def _ready(self) -> bool:
        api = http.client.HTTPConnection("127.0.0.1", self.server.port, timeout=300)
        with closing(api), suppress(ConnectionError):
            api.request("GET", "/readyz")
            return api.getresponse().status == http.HTTPStatus.OK
        return False

    def sql(self, statement: str) -> list[str]:
        """Runs it on duehook's store, and gives the one column that it selects."""
        if self.database:
            return self.database.sql("SET search_path = duehook", statement).splitlines()
        file = self.server.dir / "data/duehook.db"
        with closing(sqlite3.connect(file, isolation_level=None)) as store:
            return [str(row[0]) for row in store.execute(statement)]

    def vacuum(self) -> None:
        if self.database:
            self.database.sql("VACUUM ANALYZE")

    def disk_mb(self) -> float:
        """The store's files, without PostgreSQL's log, whose size its own settings decide."""
        folder = self.database.dir / "data/base" if self.database else self.server.dir / "data"
        total = 0
        for file in folder.rglob("*"):
            with suppress(FileNotFoundError):
                total += file.stat().st_size
        return total / MB


@contextmanager
def system(name: str, binary: Path, env: dict[str, str] | None = None) -> Iterator[System]:
    """A fresh, empty scheduler in which every accepted job is on disk before the reply."""
    env = env or {}
    with ExitStack() as stack:
        up = stack.enter_context
        if name == "restate":
            server, handlers = up(restate(env))
            yield System(server, [handlers])
            return
        if name == "awa":
            database = up(Postgres())
            yield System(up(Awa(database, env)), [database])
            return
        if name in PEERS:
            backend: Server = Postgres() if name in ON_POSTGRES else Redis(durable=True)
            yield System(up(Peer(name, up(backend), env)), [backend])
            return
        services: dict[str, Server] = {}
        if name == "cluster":
            services["DUEHOOK_DATABASE_URL"] = up(Postgres())
            services["DUEHOOK_AMQP_URL"] = up(RabbitMQ())
            services["DUEHOOK_REDIS_URL"] = up(Redis())
        urls = {variable: service.url for variable, service in services.items()}
        yield System(up(Duehook(binary, **env, **urls)), list(services.values()))


def memory_mb(server: Server, peak: bool = False) -> float:
    """The resident memory of the server's main process, now or at its highest."""
    return _status_bytes(pid_of(server), "VmHWM" if peak else "VmRSS") / MB


def private_bytes(pid: int) -> int:
    """The memory of a process and its descendants, less what only caches files or is shared."""
    total = 0
    for member in _family(pid):
        with suppress(OSError):
            total += _status_bytes(member, "RssAnon")
    return total


def cpu_seconds(server: Server) -> float:
    """CPU time used so far by the server's processes, those that have ended too."""
    ticks = sum(int(tick) for stat in _family(pid_of(server)).values() for tick in stat[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def pid_of(server: Server) -> int:
    if server.process is None or not server.running():
        raise StackError(f"{server.command[0]} has stopped")
    return server.process.pid


def _status_bytes(pid: int, field: str) -> int:
    found = re.search(rf"{field}:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def _family(pid: int) -> dict[int, list[str]]:
    """A process and its descendants, each with the fields of its `stat` that follow the name."""
    stats = {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            stats[int(file.parent.name)] = file.read_text().rpartition(")")[2].split()
    family: dict[int, list[str]] = {}
    generation = {pid} & stats.keys()
    while generation:
        family |= {member: stats[member] for member in generation}
        generation = {child for child, stat in stats.items() if int(stat[1]) in generation}
    return family
