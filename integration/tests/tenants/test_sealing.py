"""Tenants' values and refresh tokens in the store."""

from harness import answer
from harness.sealing import NEW, holds, holds_sealed, rekey

from .shops import STORE_KEY, add, plain_http, sent, settings

pytestmark = plain_http


def test_a_rekey_takes_their_values_and_audit_records_along(api, postern, store, store_contents):
    api.script(answer(500))
    postern.start(**settings(store))
    add(postern, api, "acme", token="planted-token")
    postern.post("/shop@acme/planted-path")
    postern.stop()
    assert rekey(postern.configure(**settings(store, storeKey=[NEW, STORE_KEY]))).returncode == 0
    assert not holds(store_contents(), b"planted") and not holds_sealed(store_contents(), STORE_KEY)
    postern.start(**settings(store, storeKey=NEW))
    assert postern.get("/shop@acme/x").status == 200 and sent(api)[-1] == ("/acme/x", "Bearer planted-token")
    assert "planted-path" in postern.get("/_audit?tenant=acme").text


def test_a_refresh_token_is_kept_however_idle_until_90_days_after_it_was_replaced(api, postern, store, store_sql,
                                                                                  accounts):
    postern.start(**settings(store, accounts.shop))
    accounts.add(postern, "acme")
    postern.get("/shop@acme/x")
    accounts.live.add("granted")
    for _ in range(2):
        postern.patch("/_tenants/shop/acme", json={"token": "granted"})
        postern.get("/shop@acme/x")
    postern.stop()
    for days, left in (89, "2"), (2, "1"):
        store_sql(f"UPDATE chains SET named_at = named_at - {days * 86_400_000}")
        postern.restart().stop()
        assert store_sql("SELECT count(*) FROM chains") == [left]
    assert postern.restart().get("/shop@acme/x").status == 200
    assert accounts.presented()[-1].startswith("granted+")
