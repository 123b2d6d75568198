"""A receiver that keeps what it gets."""

from __future__ import annotations

from dataclasses import dataclass

from flask import Flask, request


@dataclass(frozen=True)
class Delivery:
    headers: dict[str, str]
    body: bytes


class Receiver:
    def __init__(self) -> None:
        self.url = ""
        self.statuses: list[int] = []
        """Its next answers. After them it answers 200."""
        self.deliveries: list[Delivery] = []
        self.app = Flask(__name__)
        self.app.post("/hook")(self._take)

    def _take(self) -> tuple[str, int]:
        headers = {name.lower(): value for name, value in request.headers}
        self.deliveries.append(Delivery(headers, request.get_data()))
        return "", self.statuses.pop(0) if self.statuses else 200
