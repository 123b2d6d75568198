"""Starts duehook as the files in deploy/ would, with loopback in place of their addresses."""

from __future__ import annotations

import json
import re
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from http import HTTPStatus
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import stack
from stack import StackError

from .definitions import Launch, Variables

PATIENCE_SECONDS = 60


@contextmanager
def backing_services(services: dict[str, Any]) -> Iterator[Variables]:
    """Servers with the Compose file's users and passwords. Yields each address's stand-in."""
    postgres, rabbitmq = services["postgres"]["environment"], services["rabbitmq"]["environment"]
    with ExitStack() as running:
        broker, redis = running.push(stack.RabbitMQ()), running.push(stack.Redis())
        broker.settings["default_user"] = rabbitmq["RABBITMQ_DEFAULT_USER"]
        broker.settings["default_pass"] = rabbitmq["RABBITMQ_DEFAULT_PASS"]
        broker.launch()
        redis.command += services["redis"]["command"][1:]
        redis.start()
        database = running.enter_context(stack.Postgres())
        psql = [str(database.bin / "psql"), "-qX", "-v", "ON_ERROR_STOP=1", database.url]
        psql += ["-v", f"user={postgres['POSTGRES_USER']}", "-v", f"name={postgres['POSTGRES_DB']}"]
        set_up = 'CREATE ROLE :"user" LOGIN; CREATE DATABASE :"name" OWNER :"user";'
        subprocess.run(psql, input=set_up, text=True, check=True)
        broker.wait_until_ready()
        servers = {"postgres:5432": database, "rabbitmq:5672": broker, "redis:6379": redis}
        yield {address: f"127.0.0.1:{server.port}" for address, server in servers.items()}


class Node(stack.Server):
    """It has the launch's variables and no others, but that it may deliver to loopback."""

    def __init__(self, binary: Path, launch: Launch, addresses: Variables) -> None:
        super().__init__()
        self.name, self.probes = launch.name, launch.probes
        self.command = [str(binary), *launch.arguments]
        self.env = launch.env | {"DUEHOOK_ALLOW_NETS": "127.0.0.1"}
        self.ports: dict[int, int] = {}
        for name, value in self.env.items():
            if name.endswith("_LISTEN"):
                port = self.port if name == "DUEHOOK_LISTEN" else stack.free_port()
                self.ports[int(value.rpartition(":")[2])] = port
                self.env[name] = f"127.0.0.1:{port}"
            elif name == "DUEHOOK_DATA_DIR":
                self.env[name] = str(self.dir / value.lstrip("/"))
            elif service := re.search(r"@([^/]+)", value):
                self.env[name] = value.replace(service[0], f"@{addresses[service[1]]}")

    def ready(self) -> bool:
        """It listens before it has opened its store."""
        return answers(self.port, "/healthz")

    def call(self, path: str, token: str, body: object) -> dict[str, str]:
        created: dict[str, str] = json.loads(fetch(self.port, path, token, body))
        return created

    def metrics_port(self) -> int:
        return int(self.env["DUEHOOK_METRICS_LISTEN"].rpartition(":")[2])

    def admin_token(self) -> str:
        generated = Path(self.env["DUEHOOK_DATA_DIR"]) / "admin.token"
        return self.env.get("DUEHOOK_ADMIN_TOKEN") or generated.read_text().strip()


@contextmanager
def rehearsed(binary: Path, launches: list[Launch], addresses: Variables) -> Iterator[list[Node]]:
    """Nodes that answer their probes, have delivered a job, and afterwards stop cleanly."""
    usage = subprocess.check_output([binary, "serve", "--help"], text=True)
    settings = re.findall(r"(?:DUEHOOK|OTEL)_\w+", usage)
    for launch in launches:
        if unknown := [name for name in launch.env if name not in settings]:
            raise StackError(
                f"{launch.name} sets {', '.join(unknown)}, which duehook does not read"
            )
    with ExitStack() as running:
        nodes = [running.enter_context(Node(binary, launch, addresses)) for launch in launches]
        for node in nodes:
            for port, path in node.probes:
                if port not in node.ports:
                    raise StackError(
                        f"{node.name} is probed on port {port}, where it does not listen"
                    )
                fetch(node.ports[port], path)
        deliver_one(nodes[0])
        yield nodes
        for node in nodes:
            if code := node.stop(signal.SIGTERM):
                raise StackError(f"{node.name} exited with {code} on SIGTERM")
            print(f"{node.name}: starts, answers its probes, and stops on SIGTERM")


def deliver_one(api: Node) -> None:
    arrived = threading.Event()

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.send_response_only(HTTPStatus.NO_CONTENT)
            self.end_headers()
            arrived.set()

    with HTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        receiver.timeout = PATIENCE_SECONDS
        tenant = api.call("/v1/admin/tenants", api.admin_token(), {"name": api.name})
        api.call(
            "/v1/jobs", tenant["api_key"], {"url": f"http://127.0.0.1:{receiver.server_port}/"}
        )
        receiver.handle_request()
    if not arrived.is_set():
        raise StackError(f"a job that {api.name} accepted was not delivered")


def answers(port: int, path: str) -> bool:
    with suppress(StackError, ConnectionError):
        fetch(port, path)
        return True
    return False


def fetch(port: int, path: str, token: str = "", body: object = None) -> bytes:
    """A GET, or with a body a POST, which must succeed."""
    headers = {"authorization": f"Bearer {token}"} if token else {}
    with closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)) as connection:
        if body is None:
            connection.request("GET", path, headers=headers)
        else:
            connection.request("POST", path, json.dumps(body), headers)
        reply = connection.getresponse()
        content = reply.read()
    if reply.status >= HTTPStatus.MULTIPLE_CHOICES:
        raise StackError(f"{path}: {reply.status} {content[:300]!r}")
    return content
