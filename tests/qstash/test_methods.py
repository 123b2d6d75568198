"""Every public method of the Python SDK, through its blocking client and its asyncio client."""

import base64
import time

import pytest
from qstash import Receiver
from qstash.errors import SignatureError
from qstash.log import LogState
from qstash.message import FlowControlProperties
from qstash.schedule import ScheduleState
from support import YEARLY, Reply, dead_letter, refused, states, until


def test_publish_delivers_the_body_and_the_headers(sdk, inbox):
    sent = sdk.message.publish(
        url=inbox.url("/text"),
        body="grüße",
        method="PUT",
        content_type="text/plain",
        headers={"X-Order": "7", "Authorization": "Bearer of-the-receiver"},
    )
    got = inbox.one("/text")
    assert (got.id, got.method, got.body.decode()) == (sent.message_id, "PUT", "grüße")
    assert not sent.deduplicated
    expected = {
        "Content-Type": "text/plain",
        "X-Order": "7",
        "Authorization": "Bearer of-the-receiver",
        "Upstash-Retried": "0",
        "Upstash-Caller-Ip": "127.0.0.1",
        "Upstash-Forward-X-Order": None,
        "Upstash-Schedule-Id": None,
    }
    assert {name: got.headers[name] for name in expected} == expected

    sdk.message.publish_json(url=inbox.url("/json"), body={"order": 7})
    got = inbox.one("/json")
    assert (got.method, got.json()) == ("POST", {"order": 7})
    assert got.headers["Content-Type"] == "application/json"


def test_a_message_reads_back_as_it_was_published(sdk, inbox):
    due = int(time.time()) + 3600
    sent = sdk.message.publish(
        url=inbox.origin,
        body="later",
        headers={"x-order": "7"},
        delay="1m",
        not_before=due,
        retries=7,
        retry_delay="500 * (retried + 1)",
        callback=inbox.origin + "?for=all",
        callback_headers={"Forward-X-Kind": "each"},
        failure_callback=inbox.url("/failed"),
        failure_callback_headers={"X-Kind": "last"},
        flow_control={"key": "mail", "rate": 9, "period": "2h5m1s"},
        label="orders",
    )
    got = sdk.message.get(sent.message_id)
    assert (got.url, got.body, got.method, got.label) == (inbox.origin, "later", "POST", "orders")
    assert got.headers == {"X-Order": ["7"]}
    assert (got.not_before, got.max_retries) == (due * 1000, 7)
    assert abs(got.created_at / 1000 - time.time()) < 60
    assert got.retry_delay_expression == "500 * (retried + 1)"
    assert (got.callback, got.failure_callback) == (inbox.origin + "?for=all", inbox.url("/failed"))
    assert got.callback_headers["X-Kind"] == ["each"]
    assert got.failure_callback_headers["X-Kind"] == ["last"]
    assert got.flow_control == FlowControlProperties("mail", None, 9, 7501)
    assert got.caller_ip == "127.0.0.1"


def test_cancelling_takes_only_what_is_named(sdk, inbox):
    ids = [m.message_id for m in sdk.message.batch([{"url": inbox.url("/"), "delay": "1d"}] * 5)]
    sdk.message.cancel(ids[0])
    for call in (sdk.message.get, sdk.message.cancel):
        with refused(404):
            call(ids[0])
    assert states(sdk, ids[0]) == ["CREATED", "CANCEL_REQUESTED", "CANCELED"]
    assert sdk.message.cancel_many([]) == 0
    assert sdk.message.cancel_many(["msg_of_another_server"]) == 0
    assert sdk.message.cancel_many(ids[:3]) == 2
    assert sdk.message.get(ids[3]).message_id == ids[3]
    assert sdk.message.cancel_all() == 2


def test_a_batch_answers_in_order(sdk, inbox):
    members = [inbox.url("/a"), inbox.url("/b")]
    sdk.url_group.upsert_endpoints("pair", [{"url": url} for url in members])
    empty, group, queued = sdk.message.batch(
        [
            {"url": inbox.url("/empty")},
            {"url_group": "pair", "body": "both"},
            {"url": inbox.url("/queued"), "queue": "line", "headers": {"content-type": "text/csv"}},
        ]
    )
    assert (inbox.one("/empty").id, inbox.one("/empty").body) == (empty.message_id, b"")
    assert [each.url for each in group] == members
    assert [each.message_id for each in group] == [inbox.one("/a").id, inbox.one("/b").id]
    assert inbox.one("/queued").id == queued.message_id
    assert inbox.one("/queued").headers["Content-Type"] == "text/csv"

    (sent,) = sdk.message.batch_json([{"url": inbox.url("/json"), "body": [1], "method": "GET"}])
    got = inbox.one("/json")
    assert (got.id, got.method, got.json()) == (sent.message_id, "GET", [1])


def test_queues(sdk, inbox):
    sdk.queue.upsert("line", paused=True)
    first = sdk.message.enqueue(queue="line", url=inbox.url("/in"), body="1")
    sdk.message.enqueue_json(queue="line", url=inbox.url("/in"), body=2)
    queue = sdk.queue.get("line")
    assert (queue.name, queue.parallelism, queue.paused, queue.lag) == ("line", 1, True, 2)
    assert 0 <= queue.updated_at - queue.created_at < 60_000
    assert sdk.message.get(first.message_id).queue == "line"
    assert inbox.deliveries == []
    sdk.queue.resume("line")
    assert [got.json() for got in inbox.wait("/in", 2)] == [1, 2]

    sdk.queue.upsert("line", parallelism=4)
    sdk.queue.pause("line")
    assert [(q.name, q.parallelism, q.paused) for q in sdk.queue.list()] == [("line", 4, True)]
    left = sdk.message.enqueue(queue="line", url=inbox.url("/never"))
    sdk.queue.delete("line")
    assert sdk.queue.list() == []
    assert states(sdk, left.message_id)[-1] == "CANCELED"
    with refused(404):
        sdk.queue.get("line")


def test_url_groups(sdk, inbox):
    a, b, c = (inbox.url(path) for path in ("/a", "/b", "/c"))
    sdk.url_group.delete("team")
    sdk.url_group.upsert_endpoints("team", [{"url": a, "name": "first"}, {"url": b}])
    sdk.url_group.upsert_endpoints("team", [{"url": b}, {"url": c}])
    endpoints = sdk.url_group.get("team").endpoints
    assert [(e.name, e.url) for e in endpoints] == [("first", a), (None, b), (None, c)]

    sent = sdk.message.publish_json(url_group="team", body="hi")
    assert {m.url: m.message_id for m in sent} == {
        inbox.url(path): inbox.one(path).id for path in ("/a", "/b", "/c")
    }
    assert inbox.one("/a").headers["Upstash-Topic-Name"] == "team"
    waiting = sdk.message.get(sdk.message.publish(url_group="team", delay="1h")[0].message_id)
    assert (waiting.url_group, waiting.endpoint) == ("team", "first")

    sdk.url_group.remove_endpoints("team", [{"name": "first"}, {"url": c}])
    assert [(g.name, [e.url for e in g.endpoints]) for g in sdk.url_group.list()] == [("team", [b])]
    (queued,) = sdk.message.enqueue(queue="line", url_group="team")
    assert inbox.wait("/b", 2)[1].id == queued.message_id
    sdk.url_group.delete("team")
    assert sdk.url_group.list() == []
    with refused(404):
        sdk.message.publish(url_group="team")


def test_schedules(sdk, tenant, inbox):
    made = sdk.schedule.create_json(
        destination=inbox.url("/tick?a=1"),
        cron="CRON_TZ=Europe/Berlin 1 1 1 1 1",
        body={"n": 1},
        retries=5,
        retry_delay="250",
        timeout="90s",
        flow_control={"key": "ticks", "parallelism": 2},
        label="clock",
    )
    got = sdk.schedule.get(made)
    assert (got.destination, got.body, got.label) == (inbox.url("/tick?a=1"), '{"n": 1}', "clock")
    assert got.cron == "CRON_TZ=Europe/Berlin 1 1 1 1 1"
    assert (got.retries, got.retry_delay_expression, got.timeout) == (5, "250", 90)
    assert got.flow_control == FlowControlProperties("ticks", 2, None, 1)
    assert got.next_schedule_time > time.time() * 1000

    tenant.call("POST", f"/v1/schedules/{made}/run")
    run = inbox.one("/tick?a=1")
    assert (run.headers["Upstash-Schedule-Id"], run.json()) == (made, {"n": 1})
    until(lambda: sdk.schedule.get(made).last_schedule_states == {run.id: ScheduleState.SUCCESS})

    sdk.schedule.pause(made)
    assert sdk.schedule.get(made).paused
    sdk.schedule.resume(made)
    assert not sdk.schedule.get(made).paused

    again = sdk.schedule.create(
        destination=inbox.origin, cron=YEARLY, schedule_id=made, queue="line", delay=30
    )
    (got,) = sdk.schedule.list()
    assert (again, got.schedule_id, got.destination, got.body) == (made, made, inbox.origin, None)
    assert (got.queue, got.delay, got.retries) == ("line", 30, 3)
    sdk.schedule.delete(made)
    with refused(404):
        sdk.schedule.get(made)


def test_dead_letters(sdk, inbox):
    url = inbox.url("/broken", Reply(503, b"no stock"))
    sent = sdk.message.batch([{"url": url, "retries": 0, "body": "order"}] * 4)
    letters = [dead_letter(sdk, message.message_id) for message in sent]
    got = sdk.dlq.get(letters[0].dlq_id)
    assert got == letters[0]
    assert (got.dlq_id, got.url, got.body) == (f"{sent[0].message_id}-1", url, "order")
    assert (got.response_status, got.response_body) == (503, "no stock")
    assert sdk.dlq.list(filter={"response_status": 500}).messages == []

    page = sdk.dlq.list(count=3, filter={"response_status": 503, "url": url})
    rest = sdk.dlq.list(count=3, cursor=page.cursor)
    assert (page.messages + rest.messages, rest.cursor) == (letters[::-1], None)

    sdk.dlq.delete(got.dlq_id)
    with refused(404):
        sdk.dlq.delete(got.dlq_id)
    assert states(sdk, got.message_id) == []
    assert sdk.dlq.delete_many([]) == 0
    assert sdk.dlq.delete_many([letter.dlq_id for letter in letters[:3]]) == 2
    assert sdk.dlq.list().messages == letters[3:]


def test_the_log(sdk, inbox):
    url = inbox.url("/flaky", Reply(500), Reply(201))
    sent = sdk.message.publish(url=url, body="entry", retry_delay="1", label="mine").message_id
    other = sdk.message.publish(url=inbox.url("/other"), delay="1h").message_id
    delivered = {"message_id": sent, "state": LogState.DELIVERED}
    (log,) = until(lambda: sdk.log.list(filter=delivered).logs)
    assert (log.url, log.response_status, log.retry_delay_expression) == (url, 201, "1")
    assert (base64.b64decode(log.body_base64), log.response_headers) == (b"entry", None)
    assert states(sdk, sent) == ["CREATED", "ACTIVE", "ERROR", "RETRY", "ACTIVE", "DELIVERED"]

    for only in ({"label": "mine"}, {"url": url}, {"message_ids": [sent]}):
        assert {log.message_id for log in sdk.log.list(filter=only).logs} == {sent}
    assert sdk.log.list(filter={"to_time": 1000}).logs == []
    page = sdk.log.list(count=4)
    rest = sdk.log.list(count=4, cursor=page.cursor)
    assert (page.logs + rest.logs, rest.cursor) == (sdk.log.list().logs, None)
    assert page.logs[0].message_id == other


def test_flow_control(sdk, inbox):
    def publish():
        limits = {"key": "mail", "parallelism": 4, "rate": 1, "period": "1d"}
        sdk.message.publish(url=inbox.url("/mail"), flow_control=limits)

    def info():
        return sdk.flow_control.get("mail")

    publish()
    publish()
    inbox.one("/mail")
    until(lambda: (info().rate_count, info().wait_list_size) == (1, 1))
    got = info()
    assert (got.key, got.parallelism_max, got.rate_max, got.rate_period) == ("mail", 4, 1, 86400)

    sdk.flow_control.pause("mail")
    sdk.flow_control.reset_rate("mail")
    got = info()
    assert (got.is_paused, got.rate_count, len(inbox.deliveries)) == (True, 0, 1)
    sdk.flow_control.resume("mail")
    inbox.wait("/mail", 2)

    sdk.flow_control.pin("mail", {"parallelism": 2, "rate": 50, "period": 30})
    publish()
    got = info()
    assert (got.parallelism_max, got.rate_max, got.rate_period) == (2, 50, 30)
    assert (got.is_pinned_parallelism, got.is_pinned_rate, got.is_paused) == (True, True, False)
    sdk.flow_control.unpin("mail", {"parallelism": True, "rate": False})
    publish()
    got = info()
    assert (got.parallelism_max, got.rate_max) == (4, 50)
    assert (got.is_pinned_parallelism, got.is_pinned_rate) == (False, True)
    assert sdk.flow_control.get_global_parallelism().parallelism_max > 0


def test_a_receiver_outlives_one_rotation_of_the_keys(sdk, inbox):
    first = sdk.signing_key.get()
    second = sdk.signing_key.rotate()
    assert second.current == first.next
    assert second.next not in (first.current, first.next)
    assert sdk.signing_key.get() == second
    sdk.message.publish(url=inbox.url("/once"), body="x")
    signature = inbox.one("/once").headers["Upstash-Signature"]
    with pytest.raises(SignatureError):
        Receiver(first.current, first.current).verify(signature=signature, body="x")

    third = sdk.signing_key.rotate()
    outdated, inbox.receiver = inbox.receiver, Receiver(third.current, third.next)
    sdk.message.publish(url=inbox.url("/twice"), body="x")
    with pytest.raises(SignatureError):
        outdated.verify(signature=inbox.one("/twice").headers["Upstash-Signature"], body="x")
