"""A receiver on loopback that verifies each delivery with the SDK, and a tenant to test with."""

from __future__ import annotations

import json
import os
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from qstash import QStash
from qstash.errors import QStashError

NODE = os.environ["QSTASH_URL"]
PATIENCE_SECONDS = 20
YEARLY = "0 0 1 1 *"


def until(probe):
    """Returns the first result that is true."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := probe()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.03)
    return found


def refused(status, naming=""):
    return pytest.raises(QStashError, match=f"(?i)status: {status}, .*{naming}")


def dead_letter(client, message_id):
    return until(lambda: client.dlq.list(filter={"message_id": message_id}).messages)[0]


def states(client, message_id):
    """Oldest first."""
    logs = client.log.list(filter={"message_id": message_id}).logs
    return [log.state.value for log in reversed(logs)]


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    held_until: threading.Event | None = None


@dataclass
class Delivery:
    method: str
    target: str
    headers: Message
    body: bytes
    at: float

    @property
    def id(self):
        return self.headers["Upstash-Message-Id"]

    def json(self):
        return json.loads(self.body)


class Raw(bytes):
    """The SDK's Receiver takes text and encodes it, which a binary body would not survive."""

    def encode(self):
        return self


class Inbox(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, receiver):
        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.receiver = receiver
        self.deliveries = []
        self.unverified = []
        self.replies = {}

    def url(self, target, *replies):
        """It gives the replies in turn, and then the last for ever."""
        if replies:
            self.replies[target] = list(replies)
        return self.origin + target

    def at(self, target):
        return [delivery for delivery in self.deliveries if delivery.target == target]

    def wait(self, target, count):
        until(lambda: len(self.at(target)) >= count)
        return self.at(target)

    def one(self, target):
        (delivery,) = self.wait(target, 1)
        return delivery


class Handler(BaseHTTPRequestHandler):
    def receive(self):
        inbox = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        signature = self.headers["Upstash-Signature"]
        try:
            inbox.receiver.verify(signature=signature, body=Raw(body), url=inbox.origin + self.path)
        except QStashError as error:
            inbox.unverified.append(f"{self.path}: {error}")
        replies = inbox.replies.get(self.path, [Reply()])
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        inbox.deliveries.append(Delivery(self.command, self.path, self.headers, body, time.time()))
        if reply.held_until:
            reply.held_until.wait(PATIENCE_SECONDS)
        self.send_response(reply.status)
        for name, value in {**reply.headers, "Content-Length": len(reply.body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = receive

    def log_message(self, *_):
        pass


class Tenant:
    """Makes plain requests, for what no SDK sends."""

    def __init__(self, http):
        self.http = http
        created = self.as_admin("POST", "", json={"name": "python"})
        self.id, self.key = created["id"], created["api_key"]

    def as_admin(self, method, path, **options):
        headers = {"Authorization": f"Bearer {os.environ['DUEHOOK_ADMIN_TOKEN']}"}
        answer = self.http.request(method, f"/v1/admin/tenants{path}", headers=headers, **options)
        return answer.raise_for_status().json()

    def request(self, method, path, headers=None, **options):
        headers = {"Authorization": f"Bearer {self.key}", **(headers or {})}
        return self.http.request(method, path, headers=headers, **options)

    def call(self, method, path, body=None):
        answer = self.request(method, path, json=body)
        assert answer.is_success, answer.text
        return answer.json()

    def client(self, key=None):
        return QStash(key or self.key, base_url=NODE, retry=False)

    def close(self):
        """Nothing may be sent to a receiver's port once that is free for others."""
        self.as_admin("PATCH", f"/{self.id}", json={"suspended": True})
