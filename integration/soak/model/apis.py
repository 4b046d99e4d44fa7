"""APIs that misbehave at random, and write down truthfully what they did."""

import asyncio
import itertools
import json
import random
import time

from h2.errors import ErrorCodes

from harness import MockApi, answer, hang_up, raw, refuse_stream, reset, reset_stream, stall

from .fleet import CONNECTIONS, PATTERNS, POLICIES
from .history import Ask, End, digest

PAGE_ROWS = 3

# Seconds for which an API that honours keys holds one in use, at most, and remembers it. The margin over
# `idempotentMs` is for an ask's way to the API on a busy machine.
KEY_IN_USE = 0.2
KEY_MEMORY = 6


class Server(MockApi):
    """A mock that plays one step for every request, and forgets what it no longer needs."""

    def __init__(self, transport, authority, step):
        super().__init__(transport, authority)
        self._step = step

    def take_step(self, request):
        if len(self.connections) > 500:
            self.connections = [wire for wire in self.connections if not wire.closed]
        return self._step


class Scene:
    """One ask at an API. Each method in BEHAVIOURS is a thing that the API may do with it."""

    def __init__(self, exchange, call, ask, dice, elsewhere):
        self.exchange = exchange
        self.call = call
        self.ask = ask
        self.dice = dice
        self.elsewhere = elsewhere

    async def succeed(self):
        await self._answer(200, *self._content())

    async def succeed_slowly(self):
        await self._answer(200, *self._content(), pause=self.dice.uniform(0.01, 0.15))

    async def dawdle(self):
        await self._answer(200, *self._content(), pause=0.3)

    async def succeed_and_close(self):
        await self.succeed()
        self.exchange.wire.close(notify=self.dice.random() < 0.5)

    async def fail(self):
        await self._answer(self.dice.choice([500, 501, 502, 503, 503, 504]), self._text(),
                           self.dice.choice([{}, {"Retry-After": "0.02"}]))

    async def decline(self, status=None, headers=None):
        self.ask.declined = True
        await self._answer(status or self.dice.choice([400, 404, 408, 425]), self._text(), headers or {})

    async def throttle(self):
        await self.decline(429, {"Retry-After": self.dice.choice(["0", "0.05", "0.4"])})

    async def throttle_inside(self):
        if "treat" not in POLICIES[self.ask.connection]:
            return await self.succeed()
        self.ask.refused_inside = True
        self.ask.declined = self.dice.random() < 0.6
        errors = [{"code": "THROTTLED" if self.ask.declined else "BUSY"}]
        quota = {"RateLimit-Remaining": 0, "RateLimit-Reset": "20ms"}
        await self._answer(200, json.dumps({"data": [], "errors": errors}).encode(), self.dice.choice([{}, quota]),
                           pause=self.dice.choice([0, 0.02]))

    async def hold_key_in_use(self):
        await self.decline(409)

    async def unauthorized(self):
        await self.decline(401)

    async def be_gone(self):
        await self.decline(410)

    async def redirect(self):
        await self.decline(self.dice.choice([302, 307, 308]), {"Location": f"{self.elsewhere}/moved"})

    async def drop(self):
        code = self.dice.choice([ErrorCodes.INTERNAL_ERROR, ErrorCodes.NO_ERROR, ErrorCodes.CANCEL])
        await self.dice.choice([reset(), reset_stream(code), hang_up(), hang_up(notify=False)])(self.exchange)

    async def hint_and_drop(self):
        self.exchange.inform(self.dice.choice([100, 103]))
        await self.drop()

    async def stall(self):
        await stall()(self.exchange)

    async def babble(self):
        await raw("this is neither HTTP/1.1 nor HTTP/2\r\n\r\n")(self.exchange)

    async def cut(self):
        """Without a declared length, even all of the body is not the whole answer."""
        body, headers = self._content()
        declared = self.dice.random() < 0.5
        await self._begin(200, body, headers, declared)
        await self.exchange.send(body[:self.dice.choice([0, self.dice.randrange(len(body)), len(body) - declared])])
        await asyncio.sleep(self.dice.choice([0, 0.02]))
        endings = {self.drop: 6, self.stall: 1, self._refuse_too_late: 1, self._end_short: declared}
        ending, = self.dice.choices(list(endings), endings.values())
        await ending()

    async def _refuse_too_late(self):
        await refuse_stream()(self.exchange)

    async def _end_short(self):
        if self.exchange.request.stream:
            self.exchange.end()
        else:
            self.exchange.abort()

    async def refuse(self):
        if self.exchange.request.stream is None:
            return await self.throttle()
        self.ask.declined = True
        await refuse_stream()(self.exchange)

    async def go_away(self):
        """GOAWAY may disown only streams that nothing has acted on, which here is the newest at most."""
        own, wire = self.exchange.request.stream, self.exchange.wire
        if own is None or hasattr(wire, "going_away"):
            body, headers = self._content()
            return await self._answer(200, body, headers if own else {**headers, "Connection": "close"})
        wire.going_away = True
        newest = wire.session.h2.highest_inbound_stream_id
        self.ask.declined = own == newest and self.dice.random() < 0.5
        wire.session.goaway(max(own - 2, 0) if self.ask.declined else newest, 0)
        await (self.stall() if self.ask.declined else self.succeed())

    async def spoil_page(self):
        """A page that is whole as HTTP, but not as JSON, or that leads to another origin."""
        if self.call.rows is None or not self.call.safe:
            return await self.succeed()
        body, headers = self._content()
        if "Link" in headers and self.call.number % 2 and self.dice.random() < 0.5:
            headers["Link"] = f'<{self.elsewhere}/rows>; rel="next"'
        else:
            body = body[:self.dice.randrange(len(body))]
        await self._answer(200, body, headers)

    def _text(self):
        """Some are too long for Postern to hold back until they are complete."""
        return b"ask %d;" % self.ask.number * (15_000 if self.dice.random() < 0.03 else self.dice.randint(1, 40))

    def _content(self):
        """Its links echo the key that Postern put in the query, as those of real APIs do."""
        request = self.exchange.request
        here = f"{self.exchange.wire.mock.url}{request.path}"
        query = f"?api_key={request.query.get('api_key')}&call={self.call.number}"
        if self.call.rows is None:
            return self._text(), {"Location": here + query}
        end = (self.ask.page + 1) * PAGE_ROWS
        following = self.ask.page + 1 if end < len(self.call.rows) else None
        page = {"data": self.call.rows[end - PAGE_ROWS:end], "next": following}
        link = {"Link": f'<{self.dice.choice(["", here])}{query}&page={following}>; rel="next"'} if following else {}
        return json.dumps(page).encode(), link

    async def _begin(self, status, body, headers, declared):
        await self.exchange.read_body()
        self.ask.body = digest(self.exchange.request.body)
        length = {"Content-Length": len(body)} if declared else {}
        self.ask.status = status
        self.exchange.send_head(status, {"X-Ask": self.ask.number, **length, **headers})

    async def _answer(self, status, body, headers, pause=0):
        await self._begin(status, body, headers, declared=self.dice.random() < 0.6)
        sent = len(body) // 2 if pause else 0
        if pause:
            await self.exchange.send(body[:sent])
            await asyncio.sleep(pause)
        self.ask.answer = status, digest(body)
        await self.exchange.send(body[sent:])
        self.exchange.end()


BEHAVIOURS = {
    Scene.succeed: 62, Scene.succeed_slowly: 8, Scene.succeed_and_close: 1, Scene.fail: 6, Scene.decline: 2,
    Scene.throttle: 4, Scene.unauthorized: 1, Scene.redirect: 1.5, Scene.drop: 2, Scene.stall: 1,
    Scene.babble: 0.5, Scene.cut: 3, Scene.refuse: 2, Scene.go_away: 2, Scene.spoil_page: 4,
    Scene.hint_and_drop: 0.5, Scene.throttle_inside: 6,
}


class Apis:
    """An API on each of `transports`, an issuer, an app for notices, and an origin that no configuration names."""

    def __init__(self, history, accounts, authority, transports, seed, cleanup):
        self.calm = False  # everything succeeds from now on
        self.sluggish = False  # answers hang half sent, so that a kill finds many under way
        self.customers = None  # in a trial with tenants
        self._history = history
        self._accounts = accounts
        self._seed = seed
        self._began = time.monotonic()
        self._issuer_dice = random.Random(seed)
        self._app_dice = random.Random(f"{seed} app")
        self._numbers = itertools.count(1)

        def serve(transport, step):
            return cleanup.enter_context(Server(transport, authority, step))
        self.origins = {transport: serve(transport, self._api) for transport in transports}
        self.issuer = serve("http1", self._issue)
        self.app = serve("http1", self._hear)
        self._elsewhere = serve("http1", self._stray)

    async def _api(self, exchange):
        request, transport = exchange.request, exchange.wire.mock.transport
        connection = request.path.split("/")[1]
        values = self.customers.values_of(exchange.wire.mock.url, request) if connection in PATTERNS else None
        allowed = self._accounts.look_at_head(values.life if values else f"{connection}@{transport}", request)
        query = request.query
        call = self._history.calls.get(int(query.get("call", -1)))
        if not call or connection not in (call.connection, *call.fallback) or request.method != call.method:
            return await self._stray(exchange)
        ask = Ask(next(self._numbers), int(query.get("page", 0)), request.key, at=time.monotonic(), values=values,
                  connection=connection)
        first = self._remembered(call, ask)
        ask.known = first is not None
        call.asks.append(ask)
        dice = random.Random(f"{self._seed} {call.number} {len(call.asks)}")
        behaviour, = [Scene.succeed] if self.calm else dice.choices(list(BEHAVIOURS), BEHAVIOURS.values())
        if self.sluggish and behaviour is Scene.succeed:
            behaviour = Scene.dawdle
        if not self.calm and allowed and self._is_out(connection, ask.at):
            behaviour = dice.choice([Scene.throttle, Scene.throttle, Scene.fail, Scene.drop])
        if first and not self.calm and ask.at - first.at < dice.uniform(0, KEY_IN_USE):
            behaviour = Scene.hold_key_in_use
            self._history.tally["keys in use"] += 1
        if values and call.event and allowed and not self.calm and dice.random() < 0.02:
            behaviour = Scene.be_gone
            self._history.rebuffs[values.secret].append(ask.at)
        behaviour = behaviour if allowed else Scene.unauthorized
        ask.behaviour = f"{behaviour.__name__} over {transport}"
        self._history.tally["asks"] += 1
        self._history.tally["writes that fell back"] += connection != call.connection and call.method != "GET"
        await behaviour(Scene(exchange, call, ask, dice, self._elsewhere.url))

    def _is_out(self, connection, at):
        """Repeats seldom run out by chance, so an API that has a fallback is in trouble for some whole seconds."""
        has_fallback = connection in CONNECTIONS and "fallback" in CONNECTIONS[connection]
        return has_fallback and random.Random(f"{self._seed} {connection} {int(at - self._began)}").random() < 0.25

    def _remembered(self, call, ask):
        """The earlier ask that took effect under this key. No margin covers a freeze, so keys outlast one."""
        for earlier in call.asks if call.keyed and ask.connection == call.connection else []:
            if (earlier.key == ask.key and not earlier.declined and not earlier.known
                    and ask.at - max(earlier.at, self._history.frozen_until) < KEY_MEMORY):
                return earlier
        return None

    async def _issue(self, exchange):
        await exchange.read_body()
        if exchange.request.path.startswith("/refresh/"):
            step = self.customers.issuer_step(exchange.request, self.calm)
        else:
            step = self._accounts.issuer_step(exchange.request, self._issuer_dice, self.calm, self._elsewhere.url)
        await step(exchange)

    async def _hear(self, exchange):
        await exchange.read_body()
        request = exchange.request
        self._accounts.look_at_head("the app", request)
        self._accounts.look("the app", request.body)
        run = json.loads(request.body)
        if run["connection"] == "app":
            self._history.strays.append(f"a notice of the notice {run['id']}")
        self._history.owners[run["id"]].add((run["connection"], run["tenant"]))
        notices = self._history.notices[run["id"]]
        self._history.tally["notices"] += request.key not in notices
        notices[request.key] = End.of(run)
        fails = not self.calm and self._app_dice.random() < 0.05
        await (self._app_dice.choice([answer(503), reset()]) if fails else answer(204))(exchange)

    async def _stray(self, exchange):
        self._accounts.look_at_head("elsewhere", exchange.request)
        self._history.strays.append(f"{exchange.request.method} {exchange.wire.mock.url}{exchange.request.target}")
        await answer(404)(exchange)
