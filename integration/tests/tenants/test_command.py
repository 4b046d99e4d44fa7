"""`postern tenants`."""

import json

import pytest

from harness import answer, run_postern

from .shops import plain_http, sent, settings

pytestmark = plain_http


@pytest.fixture
def tenants(postern, folder):
    postern.start(**settings(folder))
    return lambda *arguments, **options: run_postern("tenants", *arguments, "--listen", postern.address, **options)


def line(api, id, **values):
    return json.dumps({"id": id, "url": api.url, "token": f"{id}-token", **values})


def test_put_show_list_and_delete(api, postern, tenants):
    added = tenants("put", "shop", "acme", input=json.dumps({"url": api.url, "token": "a"}))
    assert "state           active" in added.stdout
    assert tenants("put", "shop", "acme", "--patch", input='{"token": "b"}').returncode == 0
    api.script(answer(500))
    postern.post("/shop@acme/x")
    assert sent(api) == [("/x", "Bearer b")]
    assert "shop@acme" in run_postern("audit", "--tenant", "acme", "--listen", postern.address).stdout
    shown = json.loads(tenants("show", "shop", "acme", "--json").stdout)
    assert shown == json.loads(tenants("list", "shop", "--json").stdout) == postern.get("/_tenants/shop/acme").json()
    assert tenants("list", "shop").stdout.splitlines()[1].split()[:3] == ["acme", "active", api.url]
    assert tenants("list", "shop", "--state", "suspended").stdout == "No tenants.\n"
    refused = tenants("put", "shop", "acme", input='{"token": "c"}')
    assert refused.returncode == 1 and '"url"' in refused.stderr
    assert tenants("delete", "shop", "acme").stdout == "Tenant acme is deleted.\n"
    assert "unknown_tenant" in tenants("show", "shop", "acme").stderr
    for usage in "delete shop", "delete shop ../x", "show a/b c", "list shop --state gone", "put":
        assert tenants(*usage.split()).returncode == 2


def test_many_are_put_and_each_bad_line_is_named(api, postern, tenants, tmp_path):
    lines = [line(api, "twice", token="first"), line(api, "twice", token="last"), "", line(api, 42),
             line(api, "bad", token="a b"), '{"id": "cut", "token": "hidden', line(api, "a/b"), "[]",
             *(line(api, f"t{number}") for number in range(600))]
    (tmp_path / "tenants.ndjson").write_bytes(b"\xef\xbb\xbf" + "\r\n".join(lines).encode())
    result = tenants("put", "shop", "--from", tmp_path / "tenants.ndjson")
    assert (result.returncode, result.stdout) == (1, "Added 602, changed 1, refused 4.\n")
    complaints = sorted(each for each in result.stderr.splitlines() if each.startswith("postern: "))
    assert [each.split(": ")[1] for each in complaints] == ["line 5", "line 6", "line 7", "line 8"]
    assert 'bad: The value "token"' in complaints[0] and "hidden" not in result.stderr
    assert len(tenants("list", "shop", "--all", "--json").stdout.splitlines()) == 602
    postern.get("/shop@twice/x")
    postern.get("/shop@42/x")
    assert sent(api) == [("/x", "Bearer last"), ("/x", "Bearer 42-token")]


def test_a_refusal_of_all_is_said_once(api, tenants):
    result = tenants("put", "none", input="\n".join(line(api, f"t{number}") for number in range(300)))
    assert result.returncode == 1 and result.stderr.count("unknown_connection") == 1
    for text, cause in ("\n", "holds no tenant"), (f"[\n{line(api, 'a')}\n]", "is a JSON list"):
        result = tenants("put", "shop", input=text)
        assert result.returncode == 1 and cause in result.stderr and "again" not in result.stderr
    assert "must be a JSON object of the tenant's values" in tenants("put", "shop", "a", input="").stderr
