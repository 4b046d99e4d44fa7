"""A key names one request."""

import pytest

from harness.runs import ASYNC, submit

pytestmark = pytest.mark.transports("http1")


def hand_over(postern, headers):
    return postern.post("/api/orders", "amount=5", [*ASYNC.items(), ("Idempotency-Key", "k"), *headers])


def test_a_key_never_yields_another_accounts_answer(api, postern, store):
    postern.start(store=store)
    first = {"Stripe-Account": "acct_1", "Authorization": "Bearer one"}
    run = submit(postern, body="amount=5", headers=first, key="k")
    assert run.outcome() == ("done", 200)
    postern.restart()
    for name, headers in [("Stripe-Account", first | {"Stripe-Account": "acct_2"}),
                          ("Authorization", first | {"Authorization": "Bearer two"}),
                          ("Stripe-Account", {"Authorization": "Bearer one"}),
                          ("Accept", first | {"Accept": "text/csv"}),
                          ("X-Tenant", first | {"X-Tenant": ""})]:
        reply = hand_over(postern, headers.items())
        detail = reply.json()["detail"]
        assert reply.fault == "key_reused" and f"another {name} header" in detail
        assert run.id in detail and "stands" in detail and "acct_" not in detail and "Bearer" not in detail
    assert hand_over(postern, first.items()).json()["id"] == run.id
    assert len(api.requests) == 1


@pytest.mark.parametrize("name", ["X-Forwarded-User", "X-Forwarded-Email", "X-Forwarded-Access-Token",
                                  "X-Forwarded-Client-Cert", "X-Trace-Account", "X-Mandate", "X-Candidate"])
def test_a_header_that_says_whose_request_it_is_always_counts(api, postern, name):
    postern.start(store="data")
    assert hand_over(postern, [(name, "one")]).status == 202
    assert f"another {name} header" in hand_over(postern, [(name, "two")]).json()["detail"]


def test_what_changes_from_try_to_try_is_no_part_of_the_request(api, postern):
    postern.start(store="data", api={"headers": {"X-Set": "by-postern"}})
    names = ["User-Agent", "Accept-Encoding", "Prefer", "Date", "X-Amz-Date", "traceparent", "X-B3-Sampled",
             "X-Span-Name", "baggage", "X-Request-ID", "X-Correlation-Id", "X-Stainless-Retry-Count", "X-Attempt",
             "X-Stainless-Timeout", "X-Stripe-Client-Telemetry", "x-datadog-parent-id", "newrelic", "X-Forwarded-For",
             "X-Set", "Keep-Alive", "X-Stripe-Client-User-Agent", "X-Stainless-Runtime-Version", "X-Stainless-OS"]
    ids = {hand_over(postern, [(name, value) for name in names if value]).json()["id"] for value in ("1", "2", "")}
    assert len(ids) == 1


def test_order_counts_only_among_headers_of_one_name(api, postern):
    postern.start(store="data")
    run_id = hand_over(postern, [("A", "1"), ("B", "1"), ("A", "2")]).json()["id"]
    assert hand_over(postern, [("b", "1"), ("a", "1"), ("a", "2")]).json()["id"] == run_id
    assert hand_over(postern, [("A", "2"), ("B", "1"), ("A", "1")]).fault == "key_reused"
