"""The shop's PostgreSQL database, and the outbox in it."""

from pathlib import Path
from typing import TypeAlias

import psycopg
from psycopg.rows import TupleRow
from psycopg.types.json import Json

Database: TypeAlias = psycopg.Connection[TupleRow]


def connect(url: str) -> Database:
    return psycopg.connect(url, autocommit=True)


def create_tables(db: Database) -> None:
    db.execute(Path(__file__).with_name("schema.sql").read_bytes())


def set_expiry(db: Database, key: str, job: dict[str, object]) -> None:
    db.execute("SELECT duehook_outbox.put(%s, %s)", [key, Json(job)])


def cancel_expiry(db: Database, key: str) -> None:
    db.execute("SELECT duehook_outbox.cancel(%s)", [key])


def add_job(db: Database, job: dict[str, object]) -> None:
    db.execute("SELECT duehook_outbox.job(%s)", [Json(job)])
