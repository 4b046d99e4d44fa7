"""A connection `shop` with tenants, whose URLs may be this machine's."""

import pytest

from harness import answer

STORE_KEY = "q83vEjRWeJCrze8SNFZ4kAECAwQFBgcICQoLDA0ODxA="
plain_http = pytest.mark.transports("http1")


def value(name):
    return {"tenant": name}


def pattern(**settings):
    return {"baseUrl": value("url"), "allowPlaintext": True, "auth": {"type": "bearer", "token": value("token")},
            **settings, "tenants": {"networks": ["127.0.0.0/8"], **settings.get("tenants", {})}}


def settings(store, shop=None, **others):
    return {"store": store, "storeKey": STORE_KEY, **others,
            "connections": {"shop": pattern(**(shop or {})), **others.get("connections", {})}}


def add(postern, api, id, **values):
    reply = postern.put(f"/_tenants/shop/{id}", json={"url": f"{api.url}/{id}", "token": f"{id}-token", **values})
    assert reply.status in (200, 201), reply.text
    return reply


def sent(api):
    return [(request.target, request.headers.get("Authorization")) for request in api.requests]


class Accounts:
    """An issuer that rotates each tenant's refresh token, and refuses one that is spent or was never its own."""

    def __init__(self, issuer, api):
        self.issuer, self.api = issuer, api
        self.live = set()
        issuer.handle(self._reply)
        self.shop = {"auth": issuer.auth(grant="refresh_token", refreshToken=value("token"))}

    def _reply(self, request):
        token = request.form["refresh_token"]
        if token not in self.live:
            return answer(400, json={"error": "invalid_grant"})
        self.live ^= {token, token + "+"}
        return self.issuer.grant(access_token=f"for-{token}", refresh_token=token + "+")

    def add(self, postern, id):
        self.live.add(f"{id}-token")
        add(postern, self.api, id)

    def presented(self):
        return [request.form["refresh_token"] for request in self.issuer.requests]
