"""A refresh token that rotates is never lost, and never sent twice."""

import resource
import signal

import pytest

from harness import Gate, answer, held, stall


class Scene:
    def __init__(self, api, issuer, postern, store):
        self.api, self.issuer, self.postern, self.store = api, issuer, postern, store

    def settings(self, **auth):
        auth = self.issuer.auth(**{"grant": "refresh_token", "refreshToken": "first", **auth})
        return {"connections": {"api": self.api.connection(auth=auth)}, "store": self.store}

    def refresh(self, **fields):
        """Makes a call that needs a new token, and has the issuer grant it with `fields`."""
        self.issuer.revoke()
        self.issuer.script(self.issuer.grant(**fields))
        assert self.postern.get("/api/x").status == 200

    def begin_refresh(self, **fields):
        """Starts a refresh that the issuer answers when the gate opens."""
        gate = Gate()
        self.issuer.script(held(gate, self.issuer.grant(**fields)))
        call = self.postern.begin("GET", "/api/x")
        self.issuer.wait_for(1)
        return call, gate

    def sent(self):
        return [request.form["refresh_token"] for request in self.issuer.requests]


@pytest.fixture
def scene(guarded, issuer, postern, store):
    scene = Scene(guarded, issuer, postern, store)
    postern.start(**scene.settings())
    return scene


def test_each_refresh_sends_the_newest_token(scene, issuer):
    for rotated in "second", None, "third", None:
        scene.refresh(refresh_token=rotated)
    assert scene.sent() == ["first", "second", "second", "third"]
    assert issuer.requests[0].form == {"grant_type": "refresh_token", "refresh_token": "first"}


def test_it_is_stored_before_its_access_token_is_used(scene, guarded, postern):
    async def kill_postern(_exchange):
        postern.signal(signal.SIGKILL)
    guarded.script(kill_postern)
    _, gate = scene.begin_refresh(refresh_token="second")
    gate.open()
    postern.wait_for_exit(-signal.SIGKILL)
    postern.restart()
    scene.refresh()
    assert scene.sent() == ["first", "second"]


def test_it_is_stored_though_its_access_token_is_useless(scene, issuer, postern):
    issuer.script(answer(json={"access_token": "x", "token_type": "mac", "refresh_token": "second"}))
    assert postern.get("/api/x").fault == "token_failed"
    postern.restart()
    scene.refresh()
    assert scene.sent() == ["first", "second"]


def test_calls_go_on_while_it_cannot_be_stored_and_a_stop_waits_until_it_is(guarded, issuer, postern):
    scene = Scene(guarded, issuer, postern, "store")
    postern.start(**scene.settings(), shutdown={"graceMs": 15_000})
    usual = resource.prlimit(postern.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(postern.process.pid, resource.RLIMIT_FSIZE, (0, usual[1]))
    scene.refresh(refresh_token="second")
    scene.refresh(refresh_token="third")
    postern.signal(signal.SIGTERM)
    postern.log.wait_for("stopping")
    resource.prlimit(postern.process.pid, resource.RLIMIT_FSIZE, usual)
    postern.wait_for_exit()
    postern.restart()
    scene.refresh()
    assert scene.sent() == ["first", "second", "third"]


def test_another_configured_token_starts_afresh_and_the_former_goes_on_where_it_left_off(scene, postern):
    scene.refresh(refresh_token="second")
    postern.reload(**scene.settings(refreshToken="other"))
    scene.refresh(refresh_token="other's second")
    postern.restart()
    scene.refresh()
    postern.reload(**scene.settings())
    scene.refresh()
    assert scene.sent() == ["first", "other", "other's second", "second"]


def test_it_is_stored_encrypted(scene, postern, store_contents):
    scene.refresh(refresh_token="planted-successor")
    assert b"planted-successor" not in store_contents()
    postern.restart()
    scene.refresh()
    assert scene.sent() == ["first", "planted-successor"]


def test_it_survives_renaming_the_connection(scene, issuer, postern):
    scene.refresh(refresh_token="second")
    postern.stop()
    postern.start(store=scene.store, connections={"renamed": scene.settings()["connections"]["api"]})
    issuer.revoke()
    assert postern.get("/renamed/x").status == 200
    assert scene.sent() == ["first", "second"]


def test_connections_with_the_same_configured_token_refresh_in_turn(scene, postern):
    twins = {**scene.settings()["connections"], "twin": scene.settings(scope="more")["connections"]["api"]}
    postern.reload(store=scene.store, connections=twins)
    first, gate = scene.begin_refresh(refresh_token="second")
    twin = postern.begin("GET", "/twin/x")
    assert postern.get("/nowhere").fault == "unknown_connection"  # by now `twin` has been taken in
    gate.open()
    assert (first.reply().status, twin.reply().status) == (200, 200)
    assert scene.sent() == ["first", "second"]


@pytest.mark.parametrize("days, named, sent",
                         [(89, "other", "second"), (91, "other", "first"), (91, "first", "second")])
def test_it_is_erased_90_days_after_it_was_last_named(scene, postern, store_sql, days, named, sent):
    scene.refresh(refresh_token="second")
    postern.stop()
    store_sql(f"UPDATE chains SET named_at = named_at - {days * 86_400_000}")
    for token in named, "first":
        postern.start(**scene.settings(refreshToken=token))
        if token == "first":
            scene.refresh()
        postern.stop()
    assert scene.sent()[1] == sent


def test_one_that_does_not_open_is_not_replaced_by_the_spent_one(scene, issuer, postern, store_sql):
    scene.refresh(refresh_token="second")
    postern.stop()
    store_sql("UPDATE chains SET token = substr(token, 1, length(token) - 1)")
    postern.restart()
    assert postern.get("/api/x").fault == "token_failed"
    assert "refreshToken" in postern.log.wait_for("seal_broken")["message"]
    assert scene.sent() == ["first"]


def test_a_refresh_outlives_its_caller_and_holds_up_a_stop(scene, postern):
    call, gate = scene.begin_refresh(refresh_token="second")
    call.close()
    postern.signal(signal.SIGTERM)
    postern.log.wait_for("stopping")
    gate.open()
    postern.wait_for_exit()
    postern.restart()
    scene.refresh()
    assert scene.sent() == ["first", "second"]


def test_a_refresh_outlives_its_connection(scene, guarded, postern):
    call, gate = scene.begin_refresh(refresh_token="second")
    call.close()
    postern.reload(connections={"other": guarded.connection()}, store=scene.store)
    postern.reload(**scene.settings(scope="more"))  # with the same, a shared store would hand the token over
    gate.open()
    scene.refresh()
    assert scene.sent() == ["first", "second"]


def test_settings_from_before_and_after_a_reload_refresh_in_turn(scene, guarded, postern):
    before, gate = scene.begin_refresh(refresh_token="second")
    postern.reload(**scene.settings(scope="more"))
    after = postern.begin("GET", "/api/x")
    assert postern.get("/nowhere").fault == "unknown_connection"  # by now `after` has been taken in
    gate.open()
    assert (before.reply().status, after.reply().status) == (200, 200)
    assert scene.sent() == ["first", "second"]


def test_a_call_from_before_a_change_cannot_overwrite_the_new_token(scene, guarded, issuer, postern):
    gate = Gate()
    guarded.script(held(gate, answer(401)))
    issuer.script(issuer.grant(refresh_token="second"))
    old_call = postern.begin("GET", "/api/x")
    guarded.wait_for(1)
    postern.reload(**scene.settings(refreshToken="other"))
    scene.refresh(refresh_token="other's second")
    issuer.handle(lambda request: issuer.grant(refresh_token="third" if "other" not in request.body.decode() else None))
    gate.open()
    assert old_call.reply().status == 200
    postern.restart()
    scene.refresh()
    assert scene.sent()[-1] == "other's second"


def test_a_slow_refresh_fails_its_call_but_its_reply_still_counts(scene, issuer, postern, clock):
    postern.stop()
    postern.start(**scene.settings(), defaults={"retry": {"times": 0}}, env=clock.environment)
    first, gate = scene.begin_refresh(refresh_token="second")
    clock.advance(10)
    fault = first.reply().json()
    assert fault["code"] == "token_failed" and "silent for 10000 ms" in fault["detail"]
    postern.log.wait_for("token_request_failed", connection="api")
    later = postern.begin("GET", "/api/x")
    assert postern.get("/nowhere").fault == "unknown_connection"  # by now `later` has been taken in
    gate.open()
    assert later.reply().status == 200
    scene.refresh()
    assert scene.sent() == ["first", "second"]


def test_no_second_refresh_starts_until_the_first_has_had_all_its_time(scene, issuer, postern):
    postern.reload(**scene.settings(), defaults={"timeoutMs": 400, "retry": {"times": 10}})
    issuer.script(stall())
    reply = postern.post("/api/x", "pay")
    assert reply.status == 200 and reply.attempts > 1
    assert len(issuer.requests) == 2 and issuer.gaps()[0] >= 0.75
