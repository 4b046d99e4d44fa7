"""Each configuration in the manual, against a mock with its API's shape."""

import base64
import json
import re
import shutil
import time
import urllib.parse

import pytest

from harness import answer, hang_up_after_request
from harness.manual import calls_of_recipe, recipes
from harness.postern import ROOT
from harness.runs import Run, submit

from .walks import targets

pytestmark = pytest.mark.transports("h2")

ONE, TWO = {"id": "one"}, {"id": "two"}
HASTE = 50  # a recipe's own backoff runs this many times faster


@pytest.fixture
def issuer(make_issuer):
    issuer = make_issuer("https1")
    issuer.always(answer(json={"access_token": "secret", "expires_in": 3599}))
    return issuer


@pytest.fixture
def follow(api, postern, issuer, authority):
    """Starts a recipe with its hosts replaced by mocks, and returns the targets that the manual says to try."""
    def start(name, auth=(), **top):
        text = recipes()[name].read_text()
        settings = json.loads(text)
        [connection] = settings["connections"].values()
        connection.update(api.connection(urllib.parse.urlsplit(connection["baseUrl"]).path))
        if "tokenUrl" in connection.get("auth", {}):
            connection["auth"].update(auth, tokenUrl=issuer.token_url)
        for owner in connection, *settings["functions"].values():
            if "baseMs" in owner.get("retry", {}):
                owner["retry"]["baseMs"] //= HASTE
        shutil.copy(authority.server.key, postern.folder / "service-account.pem")
        postern.start(env=dict.fromkeys(re.findall(r'"env": "(\w+)"', text), "secret"), **settings | top)
        return calls_of_recipe(name)
    return start


def anthropic_error(status, kind, **fields):
    return answer(status, json={"type": "error", "error": {"type": kind, **fields}})


def anthropic(_):
    first = "/v1/messages/batches?limit=100"
    yield first, answer(json={"data": [ONE], "first_id": "one", "last_id": "one", "has_more": True})
    for step in (anthropic_error(529, "overloaded_error"), anthropic_error(429, "rate_limit_error"),
                 answer(json={"data": [TWO], "first_id": "two", "last_id": "two", "has_more": False})):
        yield f"{first}&after_id=one", step


def atlassian(_):
    first = "/rest/api/3/search/jql?jql=project%3DOPS&fields=summary,status&maxResults=100"
    yield first, answer(json={"issues": [ONE], "nextPageToken": "CAEaAggD", "isLast": False})
    for step in answer(429, headers={"Retry-After": 0}), answer(json={"issues": [TWO], "isLast": True}):
        yield f"{first}&nextPageToken=CAEaAggD", step


def github_limit(resource, reset):
    return answer(403, json={"message": "API rate limit exceeded"},
                  headers={"x-ratelimit-resource": resource, "x-ratelimit-remaining": 0, "x-ratelimit-reset": reset})


def github_refusal(page):
    return answer(403, json={"documentation_url": f"https://docs.github.com/rest/{page}"},
                  headers={"x-ratelimit-remaining": 4000, "x-ratelimit-reset": int(time.time()) + 3600})


def github(url):
    link = f'<{url}/repositories/7/issues?per_page=100&page=2>; rel="next", <{url}/last>; rel="last"'
    secondary = github_refusal("overview/rate-limits-for-the-rest-api#about-secondary-rate-limits")
    yield "/repos/curl/curl/issues?per_page=100", answer(json=[ONE], headers={"link": link})
    for step in (github_limit("core", int(time.time()) + 2), secondary, answer(403, headers={"retry-after": 0}),
                 answer(json=[TWO])):
        yield "/repositories/7/issues?per_page=100&page=2", step


def stripe(_):
    yield "/v1/customers?limit=100", answer(json={"object": "list", "data": [ONE], "has_more": True})
    for step in answer(429), answer(json={"object": "list", "data": [TWO], "has_more": False}):
        yield "/v1/customers?limit=100&starting_after=one", step


def openai(_):
    yield "/v1/batches?limit=100", answer(json={"data": [ONE], "last_id": "one", "has_more": True})
    for step in answer(429, headers={"retry-after-ms": 20}), answer(json={"data": [TWO], "has_more": False}):
        yield "/v1/batches?limit=100&after=one", step


def slack_error(code):
    return answer(json={"ok": False, "error": code})


def slack(_):
    def channels(rows, cursor):
        return answer(json={"ok": True, "channels": rows, "response_metadata": {"next_cursor": cursor}})
    yield "/api/conversations.list?limit=200", channels([ONE], "dGVhbQ==")
    for step in answer(429, headers={"Retry-After": 0}), slack_error("internal_error"), channels([TWO], ""):
        yield "/api/conversations.list?limit=200&cursor=dGVhbQ%3D%3D", step


def graph(url):
    second, third = "/v1.0/users/delta?$skiptoken=oEcO", "/v1.0/users/delta?$skiptoken=pqwS"
    yield "/v1.0/users/delta", answer(json={"@odata.nextLink": url + second, "value": [ONE]})
    yield second, answer(json={"@odata.nextLink": url + third, "value": []})
    yield third, answer(429, headers={"Retry-After": "0.128"})
    yield third, answer(json={"@odata.deltaLink": f"{url}/v1.0/users/delta?$deltatoken=MF1L", "value": [TWO]})


def salesforce(_):
    more = "/services/data/v63.0/query/01gRO0000016PIAYA2-2000"
    yield ("/services/data/v63.0/query?q=SELECT+Id,Name+FROM+Contact",
           answer(json={"totalSize": 2, "done": False, "nextRecordsUrl": more, "records": [ONE]}))
    yield more, answer(403, json=[{"message": "TotalRequests Limit exceeded.", "errorCode": "REQUEST_LIMIT_EXCEEDED"}])
    yield more, answer(json={"totalSize": 2, "done": True, "records": [TWO]})


def sentry(url):
    first = "/api/0/organizations/acme/issues/"

    def issues(row, offset, results):
        link = (f'<{url}{first}?&cursor=0:0:1>; rel="previous"; results="false"; cursor="0:0:1", '
                f'<{url}{first}?&cursor=0:{offset}:0>; rel="next"; results="{results}"; cursor="0:{offset}:0"')
        return answer(json=[row], headers={"Link": link})
    yield first, issues(ONE, 100, "true")
    spent = {"X-Sentry-Rate-Limit-Remaining": 0, "X-Sentry-Rate-Limit-Reset": int(time.time()) + 1}
    for step in answer(429, headers=spent), issues(TWO, 200, "false"):
        yield f"{first}?&cursor=0:100:0", step


def products(row, more):
    return answer(json={"data": {"products": {"nodes": [row], "pageInfo": {"hasNextPage": more,
                                                                           "endCursor": row["id"]}}}})


def shopify_error(code):
    return answer(json={"errors": [{"message": "No", "extensions": {"code": code}}]})


def shopify(_):
    for step in (products(ONE, True), shopify_error("THROTTLED"), shopify_error("INTERNAL_SERVER_ERROR"),
                 products(TWO, False)):
        yield "/admin/api/2026-07/graphql.json", step


def hubspot_limit(policy):
    return answer(429, json={"status": "error", "errorType": "RATE_LIMIT", "policyName": policy})


def hubspot(_):
    first = "/crm/v3/objects/contacts?limit=100"
    yield first, answer(json={"results": [ONE], "paging": {"next": {"after": "33452"}}})
    for step in hubspot_limit("TEN_SECONDLY_ROLLING"), answer(json={"results": [TWO]}):
        yield f"{first}&after=33452", step


def google_refusal(reason):
    return answer(403, json={"error": {"code": 403, "errors": [{"domain": "usageLimits", "reason": reason}]}})


def drive(_):
    first = "/drive/v3/files?pageSize=1000&corpora=allDrives&includeItemsFromAllDrives=true&supportsAllDrives=true"
    yield first, answer(json={"nextPageToken": "~!!~a", "incompleteSearch": False, "files": [ONE]})
    yield f"{first}&pageToken=~%21%21~a", answer(json={"nextPageToken": "b", "incompleteSearch": False, "files": []})
    for step in google_refusal("userRateLimitExceeded"), answer(json={"incompleteSearch": False, "files": [TWO]}):
        yield f"{first}&pageToken=b", step


def gmail(_):
    first = "/gmail/v1/users/me/messages?q=is:unread&maxResults=500"
    yield first, answer(json={"messages": [ONE, TWO], "nextPageToken": "0123", "resultSizeEstimate": 2})
    for step in google_refusal("rateLimitExceeded"), answer(json={"resultSizeEstimate": 0}):
        yield f"{first}&pageToken=0123", step


def zendesk(_):
    def tickets(row, more):
        return answer(json={"tickets": [row], "meta": {"has_more": more, "after_cursor": row["id"]}})
    first = "/api/v2/tickets?page%5Bsize%5D=100"
    yield first, tickets(ONE, True)
    for step in answer(429, headers={"Retry-After": 0}), tickets(TWO, False):
        yield f"{first}&page%5Bafter%5D=one", step


SHAPES = {"Anthropic": anthropic, "Atlassian": atlassian, "GitHub": github, "Gmail": gmail, "Google Drive": drive,
          "HubSpot": hubspot, "Microsoft Graph": graph, "OpenAI": openai, "Salesforce": salesforce, "Sentry": sentry,
          "Shopify": shopify, "Slack": slack, "Stripe": stripe, "Zendesk": zendesk}
CREDENTIALS = {"Anthropic": ("x-api-key", "secret"), "Shopify": ("X-Shopify-Access-Token", "secret"),
               "Atlassian": ("Authorization", f"Basic {base64.b64encode(b'secret:secret').decode()}")}
EXPORT = "Waiting for an export"
# These are run in credentials/test_login.py.
OF_CREDENTIALS = {"Azure workload identity", "GitHub App", "Google with a key file", "Shopify for many shops"}
# And these in aws/test_sdk.py.
OF_AWS = {"S3", "SQS", "EKS Pod Identity"}


def test_no_recipe_is_left_out():
    assert set(recipes()) == {*SHAPES, *OF_CREDENTIALS, *OF_AWS, EXPORT}
    assert set(recipes().values()) == set(ROOT.glob("docker/examples/recipes/*"))


@pytest.mark.parametrize("name", SHAPES)
def test_a_recipe_walks_its_api_through_throttling(api, postern, follow, name):
    target, *_ = follow(name)
    expected, steps = zip(*SHAPES[name](api.url))
    api.script(*steps)
    assert postern.get(target).rows() == [ONE, TWO]
    assert targets(api) == list(expected)
    header, value = CREDENTIALS.get(name, ("Authorization", "Bearer secret"))
    assert {request.headers[header] for request in api.requests} == {value}


HOPELESS = {
    "Anthropic": anthropic_error(429, "rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}),
    "Atlassian": answer(json={"issues": [], "isLast": True}, headers={"X-Seraph-LoginReason": "AUTHENTICATED_FAILED"}),
    "GitHub": github_refusal("issues/issues#list-repository-issues"),
    "Gmail": google_refusal("domainPolicy"),
    "Google Drive": google_refusal("insufficientFilePermissions"),
    "HubSpot": hubspot_limit("DAILY"),
    "OpenAI": answer(429, json={"error": {"type": "insufficient_quota", "code": "credit_balance_exhausted"}}),
    "Salesforce": answer(403, json=[{"errorCode": "INSUFFICIENT_ACCESS"}]),
    "Shopify": shopify_error("MAX_COST_EXCEEDED"),
    "Slack": slack_error("invalid_cursor"),
}


@pytest.mark.parametrize("name", HOPELESS)
def test_what_no_wait_would_mend_fails_at_once(api, postern, follow, name):
    api.script(HOPELESS[name])
    reply = postern.get(follow(name)[0])
    assert (reply.fault, reply.attempts) == ("unexpected_status", 1)


@pytest.mark.parametrize("name, target, turned_away, refused", [
    ("Slack", "/slack/chat.postMessage", slack_error("ratelimited"), slack_error("channel_not_found")),
    ("Slack", "/slack/chat.postMessage", slack_error("ratelimited"), slack_error("internal_error")),
    ("Shopify", "/shopify/graphql.json", shopify_error("THROTTLED"), shopify_error("ACCESS_DENIED")),
])
def test_a_write_that_is_refused_inside_a_200_is_not_done(api, postern, follow, name, target, turned_away, refused):
    follow(name, store="store")
    api.script(turned_away, refused)
    assert submit(postern, target=target).end()["state"] == "failed"
    assert len(api.requests) == 2


def test_openai_repeats_a_completion_but_makes_no_second_batch(api, postern, follow):
    follow("OpenAI")
    api.script(answer(500), answer(200), answer(500))
    assert [postern.post(f"/openai/{path}", "{}").status for path in ("chat/completions", "batches")] == [200, 500]


def test_a_spent_search_quota_at_github_holds_no_other_call(api, postern, follow):
    follow("GitHub")
    api.script(github_limit("search", int(time.time()) + 3600))
    assert postern.get("/github/search/issues?q=a").fault == "wait_too_long"
    assert postern.get("/github/repos/curl/curl").status == 200


def test_hubspots_repeats_outlast_its_ten_seconds(api, postern, follow):
    [target] = follow("HubSpot")
    api.always(hubspot_limit("TEN_SECONDLY_ROLLING"))
    assert postern.get(target).fault == "unexpected_status"
    assert sum(api.gaps()) >= 10 / HASTE


def test_a_run_outlasts_salesforces_request_limit(api, postern, follow):
    [target] = follow("Salesforce", store="store")
    (_, first), (_, spent), (_, last) = salesforce(api.url)
    api.script(first, *[spent] * 4, last)
    run = submit(postern, "GET", target)
    assert run.outcome() == ("done", 200) and run.items().rows() == [ONE, TWO]


def test_drive_fails_a_search_that_left_drives_out(api, postern, follow):
    api.script(answer(json={"incompleteSearch": True, "files": [ONE]}))
    assert postern.get(follow("Google Drive")[0]).fault == "paging_failed"


def test_graphs_delta_link_starts_the_next_walk(api, postern, follow):
    [target] = follow("Microsoft Graph", store="store")
    api.script(*(step for _, step in graph(api.url)), answer(json={"value": [ONE]}))
    kept = submit(postern, "GET", target).end()["kept"]
    assert postern.get(f"{target}?{urllib.parse.urlsplit(kept).query}").rows() == [ONE]
    assert api.url + targets(api)[-1] == kept


def test_stripe_is_walked_towards_newer_customers(api, postern, follow):
    _, target = follow("Stripe")
    api.script(answer(json={"data": [{"id": "cus_3"}, {"id": "cus_2"}], "has_more": True}),
               answer(json={"data": [{"id": "cus_4"}], "has_more": False}))
    assert [row["id"] for row in postern.get(target).rows()] == ["cus_3", "cus_2", "cus_4"]
    assert targets(api) == ["/v1/customers?ending_before=cus_1", "/v1/customers?ending_before=cus_3"]


def test_a_stripe_charge_whose_answer_is_lost_is_asked_for_under_one_key(api, postern, follow):
    follow("Stripe")
    api.script(hang_up_after_request(), answer(409, json={"error": {"code": "idempotency_key_in_use"}}),
               answer(json={"id": "ch_1"}))
    assert postern.post("/stripe/v1/charges", "amount=5").json() == {"id": "ch_1"}
    assert len({request.key for request in api.requests}) == 1


@pytest.mark.parametrize("auth, grant", [
    ({}, {"grant_type": "client_credentials"}),
    ({"grant": "refresh_token", "refreshToken": "first"}, {"grant_type": "refresh_token", "refresh_token": "first"}),
], ids=["own shop", "merchant's shop"])
def test_shopify_gets_a_fresh_token_and_its_cursor_in_the_variables(api, postern, issuer, follow, auth, grant):
    api.script(products(ONE, True), products(TWO, False))
    assert postern.get(follow("Shopify", auth=auth, store="store")[0]).rows() == [ONE, TWO]
    assert issuer.requests[0].form == {**grant, "client_id": "secret", "client_secret": "secret"}
    first, second = api.requests
    assert (second.method, second.json()) == ("POST", {**first.json(), "variables": {"after": "one"}})


@pytest.mark.parametrize("last, state", [("JobComplete", "done"), ("Failed", "failed"), ("Aborted", "failed")])
def test_an_export_is_polled_until_its_body_says_that_it_is_over(api, postern, follow, last, state):
    begin, wait = follow(EXPORT)
    api.script(*(answer(json={"state": each}) for each in ["UploadComplete", *["InProgress"] * 4, last]))
    run = Run(postern, postern.get(begin).json()["id"])
    assert wait.replace("ID", run.id) == run.path
    assert run.end()["state"] == state and run.response().json() == {"state": last}
    assert targets(api) == ["/services/data/v63.0/jobs/query/750R0000000zlh9"] * 6
    assert api.gaps()[-1] >= 0.75 * 2 * 2**4 / HASTE


def test_zendesk_is_not_asked_while_its_quota_is_spent(api, postern, follow):
    api.always(answer(json={}, headers={
        "X-Rate-Limit": 700, "RateLimit-Limit": 700, "X-Rate-Limit-Remaining": 0, "RateLimit-Remaining": 0,
        "RateLimit-Reset": 51, "Zendesk-RateLimit-Tickets-Index": "total=100; remaining=99; resets=51"}))
    follow("Zendesk")
    assert [postern.get("/zendesk/users/me").fault for _ in range(2)] == [None, "wait_too_long"]
    assert len(api.requests) == 1
