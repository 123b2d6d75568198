"""Refusals, scopes and secrets, and how /v2 stands to the native API."""

import os
import subprocess
from itertools import islice

import pytest
from qstash import QStash
from qstash.errors import RateLimitExceededError
from support import NODE, YEARLY, Reply, Tenant, dead_letter, refused, states, until

BAD_OPTIONS = [
    ("Upstash-Unheard-Of", "1"),
    ("Upstash-Workflow-Init", "true"),
    ("Upstash-Cron", YEARLY),
    ("Upstash-Method", "BREW"),
    ("Upstash-Delay", "soon"),
    ("Upstash-Not-Before", "tomorrow"),
    ("Upstash-Retries", "100"),
    ("Upstash-Retries", "-1"),
    ("Upstash-Retry-Delay", "attempts * 2"),
    ("Upstash-Retry-Delay", "0 - 1"),
    ("Upstash-Retry-Delay", "(" * 50 + "1" + ")" * 50),
    ("Upstash-Retry-Delay", "1+" * 500 + "1"),
    ("Upstash-Timeout", "never"),
    ("Upstash-Timeout", "30d"),
    ("Upstash-Callback", "nowhere"),
    ("Upstash-Failure-Callback", "nowhere"),
    ("Upstash-Flow-Control-Value", "rate=1"),
    ("Upstash-Flow-Control-Value", "speed=1"),
    ("Upstash-Content-Based-Deduplication", "perhaps"),
    ("Upstash-Redact-Fields", "url"),
    ("Upstash-Label", "x" * 129),
    ("Upstash-Flow-Control-Key", "x" * 117),
    ("Upstash-Forward-Host", "shop.example"),
]


def test_a_bad_option_is_a_400_that_names_it(client, tenant, inbox):
    def is_named(name, value):
        answer = tenant.request("POST", f"/v2/publish/{inbox.url('/')}", {name: value})
        return answer.status_code == 400 and name.lower() in answer.json()["error"].lower()

    assert [option for option in BAD_OPTIONS if not is_named(*option)] == []
    with refused(400, "Upstash-Cron"):
        client.schedule.create(destination=inbox.url("/"), cron="often")
    with refused(400, "Upstash-Flow-Control-Key"):
        client.message.batch(
            [{"url": inbox.url("/"), "queue": "line", "flow_control": {"key": "k", "rate": 1}}]
        )
    assert (client.log.list().logs, client.schedule.list()) == ([], [])


def test_workflow_and_the_llm_api_are_refused(tenant):
    for path, name in (("/v2/workflows/logs", "Workflow"), ("/v2/publish/api/llm", "LLM")):
        answer = tenant.request("POST", path)
        assert answer.status_code == 400
        assert name in answer.json()["error"]


def test_telemetry_headers_are_ignored(tenant, inbox):
    tenant.request("POST", f"/v2/publish/{inbox.url('/')}", {"Upstash-Telemetry-Sdk": "any"})
    assert "Upstash-Telemetry-Sdk" not in inbox.one("/").headers


def test_one_bad_item_fails_the_whole_batch(client, inbox):
    with refused(400, "message 1.*Upstash-Delay"):
        client.message.batch([{"url": inbox.url("/")}, {"url": inbox.url("/"), "delay": "soon"}])
    assert client.log.list().logs == []


@pytest.mark.parametrize(
    ("path", "ids", "count"),
    [("/v2/messages", "messageIds", "cancelled"), ("/v2/dlq", "dlqIds", "deleted")],
)
def test_a_bulk_call_with_a_doubtful_filter_takes_nothing(client, tenant, inbox, path, ids, count):
    client.message.publish(url=inbox.url("/"), delay="1h")
    failing = client.message.publish(url=inbox.url("/", Reply(500)), retries=0)
    dead_letter(client, failing.message_id)
    for query, body in [
        (f"?{ids}=", ""),
        ("?label=", ""),
        ("?url=", ""),
        ("?queueName=none", ""),
        ("", f'{{"{ids}": []}}'),
        ("", f'{{"{ids}": null}}'),
        ("", f'{{"{ids}": [""]}}'),
    ]:
        assert tenant.request("DELETE", path + query, content=body).json() == {count: 0}
    for query, body in [
        ("?lable=x", ""),
        ("?count=0", ""),
        ("?fromDate=", ""),
        ("", '{"ids": ["x"]}'),
        ("", '["x"]'),
        ("", f'{{"{ids}": ['),
    ]:
        assert tenant.request("DELETE", path + query, content=body).status_code == 400
    assert tenant.request("DELETE", path + "/").status_code == 404
    assert tenant.call("DELETE", path) == {count: 1}


def test_what_a_schedule_uses_cannot_be_deleted(client, inbox):
    client.url_group.upsert_endpoints("team", [{"url": inbox.url("/")}])
    client.schedule.create(destination="team", cron=YEARLY, queue="line")
    with refused(409, "schedule"):
        client.queue.delete("line")
    with refused(409, "schedule"):
        client.url_group.delete("team")


def test_scopes(client, tenant, inbox):
    reader, writer = (
        tenant.client(tenant.call("POST", "/v1/api-keys", {"scope": scope})["api_key"])
        for scope in ("read", "write")
    )
    sent = writer.message.publish(url=inbox.url("/"), delay="1h").message_id
    assert reader.message.get(sent).message_id == sent
    for forbidden in (
        lambda: reader.message.publish(url=inbox.url("/")),
        lambda: reader.schedule.create(destination=inbox.url("/"), cron=YEARLY),
        lambda: reader.url_group.upsert_endpoints("team", [{"url": inbox.url("/")}]),
        lambda: reader.queue.upsert("line"),
        lambda: reader.flow_control.pause("mail"),
        lambda: reader.dlq.delete_many([]),
        reader.message.cancel_all,
        reader.signing_key.get,
        writer.signing_key.get,
        writer.signing_key.rotate,
    ):
        with refused(403):
            forbidden()
    with refused(401):
        tenant.client("dh_unknown").queue.list()


def test_tenants_are_kept_apart(client, http, inbox):
    sent = client.message.publish(url=inbox.url("/"), delay="1h").message_id
    other = Tenant(http).client()
    with refused(404):
        other.message.get(sent)
    assert (other.message.cancel_all(), other.log.list().logs) == (0, [])
    assert other.signing_key.get() != client.signing_key.get()


def test_a_tenants_rate_is_the_sdks_burst_limit(http):
    tenant = Tenant(http)
    tenant.as_admin("PATCH", f"/{tenant.id}", json={"requests_per_second": 1})
    client = tenant.client()
    with pytest.raises(RateLimitExceededError) as limited:
        until(client.queue.list)
    assert (limited.value.limit, limited.value.remaining) == ("1", "0")


def test_secrets_are_delivered_but_not_read_back(client, tenant, inbox):
    sent = client.message.publish(
        url=inbox.url("/", Reply(500)),
        body="hush-body",
        headers={"Authorization": "hush-token", "X-Card": "hush-card", "X-Order": "7"},
        redact={"body": True, "header": ["X-Card"]},
        retries=0,
    ).message_id
    got = inbox.one("/")
    assert (got.body, got.headers["X-Card"]) == (b"hush-body", "hush-card")
    assert dead_letter(client, sent).headers["X-Order"] == ["7"]
    for path in ("/v2/dlq", "/v2/logs", f"/v1/jobs/{sent}"):
        shown = str(tenant.call("GET", path))
        assert sent in shown
        assert "hush" not in shown, path
        assert "aHVzaC1ib2R5" not in shown, path  # The body in base64.


def test_a_message_is_a_job(client, tenant, inbox):
    sent = client.message.publish(url=inbox.url("/"), delay="1h", label="orders").message_id
    job = tenant.call("GET", f"/v1/jobs/{sent}")
    assert (job["state"], job["url"], job["tags"]) == ("scheduled", inbox.url("/"), ["orders"])
    tenant.call("DELETE", f"/v1/jobs/{sent}")
    assert states(client, sent)[-1] == "CANCELED"

    sent = client.message.publish(url=inbox.url("/again", Reply(500), Reply()), retries=0)
    dead_letter(client, sent.message_id)
    tenant.call("POST", f"/v1/jobs/{sent.message_id}/replay")
    assert [got.id for got in inbox.wait("/again", 2)] == [sent.message_id] * 2


def test_queues_keys_and_url_groups_have_native_names(client, tenant, inbox):
    client.queue.upsert("line")
    client.flow_control.pin("mail", {"parallelism": 2})
    client.url_group.upsert_endpoints("team", [{"url": inbox.url("/"), "name": "a"}])
    for flow in ("qstash-queue:line", "qstash-flow:mail", "qstash-pin:mail"):
        assert tenant.call("GET", f"/v1/flows/{flow}")["name"] == flow
    group = tenant.call("GET", "/v1/destinations/qstash-topic:team")
    assert group["members"] == ["qstash-topic:team/a"]


def test_native_jobs_and_schedules_are_out_of_reach(client, tenant, inbox):
    job = tenant.call("POST", "/v1/jobs", {"url": inbox.url("/"), "delay": "1h"})["id"]
    tenant.call("PUT", "/v1/schedules/native", {"url": inbox.url("/"), "cron": YEARLY})
    assert (client.message.cancel_all(), client.message.cancel_many([job])) == (0, 0)
    assert (client.log.list().logs, client.schedule.list()) == ([], [])
    for call in (client.message.get, client.message.cancel):
        with refused(404):
            call(job)
    with refused(404):
        client.schedule.delete("native")
    with refused(400, "Upstash-Schedule-Id"):
        client.schedule.create(destination=inbox.url("/"), cron=YEARLY, schedule_id="native")
    assert tenant.call("GET", f"/v1/jobs/{job}")["state"] == "scheduled"


def test_the_command_line_prints_the_four_variables(client, tenant):
    command = [os.environ["DUEHOOK_TEST_BINARY"], "keys", "qstash"]
    env = {"DUEHOOK_URL": NODE, "DUEHOOK_API_KEY": tenant.key}
    lines = subprocess.check_output(command, env=env, text=True).splitlines()
    printed = dict(line.split("=", 1) for line in lines)
    keys = client.signing_key.get()
    assert tenant.client(printed.pop("QSTASH_TOKEN")).queue.list() == []
    assert printed == {
        "QSTASH_URL": NODE,
        "QSTASH_CURRENT_SIGNING_KEY": keys.current,
        "QSTASH_NEXT_SIGNING_KEY": keys.next,
    }


def test_duehook_dev_prints_the_four_variables(tmp_path):
    command = [os.environ["DUEHOOK_TEST_BINARY"], "dev", "--listen=127.0.0.1:0"]
    with subprocess.Popen(command, cwd=tmp_path, env={}, stdout=subprocess.PIPE, text=True) as dev:
        try:
            lines = islice((line for line in dev.stdout if line.startswith("QSTASH_")), 4)
            printed = dict(line.strip().split("=", 1) for line in lines)
            keys = QStash(printed["QSTASH_TOKEN"], base_url=printed["QSTASH_URL"]).signing_key.get()
        finally:
            dev.kill()
    assert printed["QSTASH_CURRENT_SIGNING_KEY"] == keys.current
    assert printed["QSTASH_NEXT_SIGNING_KEY"] == keys.next
