"""A destination's client-credentials grant, against Authlib."""

from __future__ import annotations

import base64
import json
import time
from urllib.parse import quote

import pytest
from collector import Collector
from provider import SCOPE, Provider
from tenant import QUICK_RETRIES, Json, Tenant

BOTH_WAYS = pytest.mark.parametrize("client_auth", ["basic", "post"])


def put_destination(tenant: Tenant, provider: Provider, **changes: str) -> None:
    client = provider.client
    oauth2 = {"client_id": client.id, "client_secret": client.secret} | changes
    oauth2["token_url"] = f"{provider.url}/token"
    body = {"url": f"{provider.url}/hook", "oauth2": oauth2, "retry": QUICK_RETRIES}
    tenant.call("PUT", "/v1/destinations/shop", body)


def statuses(job: Json) -> list[int | None]:
    return [attempt["status"] for attempt in job["tries"]]


@BOTH_WAYS
def test_the_server_understands_the_request(
    tenant: Tenant, provider: Provider, client_auth: str
) -> None:
    provider.client.auth, audience = client_auth, "https://api.example/?a=1&b=2"
    put_destination(tenant, provider, client_auth=client_auth, scope=SCOPE, audience=audience)
    assert statuses(tenant.run(to="shop")) == [200]
    [token] = provider.tokens
    assert (token.form["scope"], token.form["audience"]) == (SCOPE, audience)
    assert ("client_secret" in token.form) == (client_auth == "post")


def test_one_fetch_serves_many_attempts(tenant: Tenant, provider: Provider) -> None:
    put_destination(tenant, provider)
    batch = tenant.call("POST", "/v1/jobs/batch", {"jobs": [{"to": "shop"}] * 20})
    jobs = [*map(tenant.finished, batch["jobs"]), tenant.run(to="shop")]
    assert [statuses(job) for job in jobs] == [[200]] * 21
    assert [token.form for token in provider.tokens] == [{"grant_type": "client_credentials"}]


def test_a_token_is_dropped_after_a_401(tenant: Tenant, provider: Provider) -> None:
    put_destination(tenant, provider)
    tenant.run(to="shop")
    provider.tokens[0].revoked = True
    assert statuses(tenant.run(to="shop")) == [401, 200]
    assert len(provider.tokens) == 2


def test_a_token_is_renewed_before_it_ends(tenant: Tenant, provider: Provider) -> None:
    provider.lifetime = 3
    put_destination(tenant, provider)
    tenant.run(to="shop")
    first = provider.tokens[0]
    time.sleep(max(0, first.ends_at - 0.5 - time.monotonic()))
    assert statuses(tenant.run(to="shop")) == [200]
    [_, second] = provider.tokens
    assert second.ends_at - provider.lifetime < first.ends_at


def test_a_failed_fetch_says_so_and_a_put_mends_it(tenant: Tenant, provider: Provider) -> None:
    put_destination(tenant, provider, client_secret="wrong")
    job = tenant.run(to="shop")
    assert (job["state"], statuses(job)) == ("dead", [None] * 3)
    for attempt in job["tries"]:
        assert "OAuth" in attempt["error"]
        assert "invalid_client" in attempt["error"]
    put_destination(tenant, provider)
    replayed = tenant.call("POST", f"/v1/jobs/{job['id']}/replay")
    assert tenant.finished(replayed)["state"] == "delivered"


@BOTH_WAYS
def test_no_secret_is_shown(
    tenant: Tenant, provider: Provider, collector: Collector, client_auth: str
) -> None:
    client = provider.client
    client.auth = client_auth
    put_destination(tenant, provider, client_auth=client_auth)
    pair = f"{quote(client.id, safe='')}:{quote(client.secret, safe='')}"
    delivered = tenant.run(to="shop")
    # The secret's first word reads the same however it is escaped.
    secrets = [client.secret.split()[0], base64.b64encode(pair.encode()).decode()[:40]]
    secrets.append(provider.tokens[0].value)
    provider.tokens[0].revoked, client.secret = True, "changed"
    dead = tenant.run(to="shop")
    assert (statuses(delivered), statuses(dead)) == ([200], [401, None, None])
    waiting = tenant.call("POST", "/v1/jobs", {"to": "shop", "delay": "1h"})
    collector.attempts(dead)

    paths = ["/v1/jobs", "/v1/destinations", "/v1/audit", "/v1/stats/dead"]
    shown = {path: json.dumps(tenant.call("GET", path)) for path in paths}
    commands = ["export", "export --state dead", "destinations list", "apply --print"]
    shown |= {command: tenant.command(*command.split()) for command in commands}
    shown |= {"jobs": json.dumps([delivered, dead, waiting]), "log": tenant.node.log.read_text()}
    shown["traces"] = str(collector.exports)
    assert all("shop" in shown[command] for command in commands)
    assert [(where, s) for where, text in shown.items() for s in secrets if s in text] == []
