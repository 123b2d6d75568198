"""Receives duehook's webhooks on loopback, and checks their signatures."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any

import psycopg
from duehook_client import AuthenticatedClient
from standardwebhooks import Webhook, WebhookVerificationError

import auction
import orders
import settings
from database import Database, connect


@contextmanager
def receiving(duehook: AuthenticatedClient, database_url: str) -> Iterator[None]:
    """Listens on a free port, and points duehook at it."""
    with Server(Webhook(settings.signing_secret(duehook)), database_url) as server:
        settings.set_up(duehook, f"http://127.0.0.1:{server.server_port}/hooks")
        Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}).start()
        try:
            yield
        finally:
            server.shutdown()


class Server(ThreadingHTTPServer):
    def __init__(self, webhook: Webhook, database_url: str) -> None:
        super().__init__(("127.0.0.1", 0), Hook)
        self.webhook = webhook
        self.database_url = database_url


class Hook(BaseHTTPRequestHandler):
    server: Server

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        try:
            event = self.server.webhook.verify(body, dict(self.headers))
            with connect(self.server.database_url) as db:
                status = self.act_on(db, event)
        except WebhookVerificationError:
            status = HTTPStatus.UNAUTHORIZED
        except psycopg.Error as error:
            self.log_error("%s", error)
            status = HTTPStatus.INTERNAL_SERVER_ERROR
        self.send_response_only(status)
        self.end_headers()

    def act_on(self, db: Database, event: dict[str, Any]) -> HTTPStatus:
        """The signature covers the body and not the path, so the body says what happened."""
        if event["type"] == "order.expired":
            orders.time_out(db, event["order"])
        elif event["type"] == "order.paid":
            ack_token = self.headers["duehook-ack-url"].rpartition("/")[2]
            if orders.start_packing(db, event["order"], ack_token):
                return HTTPStatus.ACCEPTED
        elif event["type"] == "lot.closed":
            auction.close(db, event["lot"])
        elif event["type"] == "report.due":
            orders.report_takings(db, self.headers["webhook-id"])
        return HTTPStatus.NO_CONTENT
