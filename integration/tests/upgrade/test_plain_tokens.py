"""The release kept refresh tokens unencrypted, under their connections' names."""

import pytest

from harness import eventually
from harness.released import wait_until_open
from harness.sealing import NEW, holds, rekey

pytestmark = [pytest.mark.transports("http1"), pytest.mark.full]


@pytest.fixture
def settings(api, issuer, store):
    api.always(issuer.guard())
    return lambda **tokens: {"store": store, "connections": {
        name: api.connection(auth=issuer.auth(grant="refresh_token", refreshToken=token))
        for name, token in tokens.items()}}


def refresh(postern, issuer, connection, successor=None):
    """Returns the refresh token that was sent."""
    issuer.revoke()
    issuer.script(issuer.grant(refresh_token=successor))
    assert postern.get(f"/{connection}/x").status == 200
    return issuer.requests[-1].form["refresh_token"]


def test_the_newest_is_encrypted_as_soon_as_it_is_named(released, postern, issuer, settings, store_contents):
    released.start(**settings(b="first", a="first", c="first"))
    refresh(released, issuer, "b", "planted-older")
    refresh(released, issuer, "a", "planted-newest")
    refresh(released, issuer, "c")
    released.stop()
    wait_until_open(postern.start(**settings(renamed="first")))
    postern.restart()
    eventually(lambda: not holds(store_contents(), b"planted"))
    assert refresh(postern, issuer, "renamed") == "planted-newest"


def test_one_that_nothing_names_is_kept_and_is_sealed_by_a_rekey(released, postern, issuer, settings, store_contents):
    refresh(released.start(**settings(a="first")), issuer, "a", "planted-second")
    released.stop()
    wait_until_open(postern.start(**settings(a="other"), storeKey=NEW))
    assert rekey(postern).returncode == 0 and not holds(store_contents(), b"planted")
    postern.reload(**settings(a="first"), storeKey=NEW)
    assert refresh(postern, issuer, "a", "third") == "planted-second"
    assert refresh(postern.restart(), issuer, "a") == "third"


def test_one_that_nothing_names_is_erased_90_days_after_the_upgrade(released, postern, issuer, settings, store_sql):
    refresh(released.start(**settings(a="first")), issuer, "a", "second")
    released.stop()
    store_sql("UPDATE tokens SET used_at = 0")
    wait_until_open(postern.start(**settings(a="other"))).stop()
    assert store_sql("SELECT count(*) FROM tokens") == ["1"]
    store_sql(f"UPDATE chains SET named_at = named_at - {91 * 86_400_000}")
    postern.restart().stop()
    assert store_sql("SELECT count(*) FROM tokens") == ["0"]
