"""Gives each test a `duehook dev`, a relay and empty tables of its own."""

import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
from duehook_client import AuthenticatedClient

import clock
import hooks
from database import Database, connect, create_tables

# A developer's own settings must not reach the programs under test.
ENV = {name: value for name, value in os.environ.items() if not name.startswith("DUEHOOK_")}


@contextmanager
def running(folder: Path, *arguments: str) -> Iterator[str]:
    """Gives the command's first line, which it prints once it is ready."""
    command = ["duehook", *arguments]
    with subprocess.Popen(command, cwd=folder, env=ENV, stdout=subprocess.PIPE, text=True) as child:
        try:
            line = child.stdout.readline()
            assert line, f"{command[:2]} did not start"
            yield line
        finally:
            child.kill()


@pytest.fixture
def duehook(tmp_path: Path) -> Iterator[AuthenticatedClient]:
    with running(tmp_path, "dev", "--listen=127.0.0.1:0") as line:
        url = line.removeprefix("listening on ").strip()
        key = (tmp_path / "duehook-data/dev.key").read_text().strip()
        with AuthenticatedClient(url, token=key) as client:
            yield client


@pytest.fixture
def db(duehook: AuthenticatedClient, tmp_path: Path) -> Iterator[Database]:
    url = os.environ["SHOP_TEST_DATABASE_URL"]
    with connect(url) as db:
        db.execute("DROP SCHEMA IF EXISTS shop, duehook_outbox CASCADE")
        create_tables(db)
        subprocess.run(["duehook", "outbox", "install", "--from", url], env=ENV, check=True)
        # The relay finds the node through the data folder.
        with hooks.receiving(duehook, url), running(tmp_path, "outbox", "relay", "--from", url):
            yield db
        assert db.execute("SELECT key, reason FROM duehook_outbox.refused").fetchall() == []


@pytest.fixture
def advance(db: Database, duehook: AuthenticatedClient) -> Callable[[str], None]:
    return partial(clock.advance, db, duehook)
