"""What was seen on both sides of Postern. These are plain facts; checker.py judges them."""

import collections
import dataclasses
import datetime
import math
import time
import typing
import zlib

DAY = 86_400


def digest(body):
    return len(body), zlib.crc32(body)


class Values(typing.NamedTuple):
    """A tenant's. A life lasts from when an id is added until it is deleted."""
    life: str
    site: str  # its URL
    secret: str | None  # its bearer token, or the refresh token that its tokens come from


@dataclasses.dataclass(slots=True)
class Change:
    """A PUT, PATCH or DELETE of a tenant, or a GET that showed it suspended."""
    values: Values | None  # from then on; None if there is no such tenant
    began: float
    answered: float = math.inf
    via: str | None = None  # the address of the replica that answered
    suspended: bool = False


@dataclasses.dataclass(slots=True)
class Ask:
    """One request at an API, recorded when its head arrived."""
    number: int
    page: int = 0
    key: str | None = None
    body: tuple | None = None  # its digest, if it arrived whole
    behaviour: str = ""  # what the API did with it
    declined: bool = False  # the API said that it had not acted: a 3xx or 4xx, a refused stream, GOAWAY, THROTTLED
    refused_inside: bool = False  # its 200 holds an error
    at: float = 0
    known: bool = False  # the API remembered its key from an ask that it acted on, and so did nothing new
    status: int = 0  # of its answer's head, once the API has sent that
    answer: tuple | None = None  # (status, digest), once the API has sent all of it
    values: Values | None = None  # if it was made for a tenant
    connection: str = ""  # whose API it came to


@dataclasses.dataclass(slots=True)
class Answer:
    """A response that a caller read to its proper end, and that names the ask it came from."""
    ask: int | None
    status: int
    body: tuple
    connection: str | None = None  # its Postern-Connection


@dataclasses.dataclass(slots=True)
class Fault:
    code: str
    warns: bool  # it says that the API may have acted, or gives the API's status


@dataclasses.dataclass(slots=True)
class Rows:
    """One reading of a walk. It is complete if nothing told the caller that rows were missing."""
    rows: list
    complete: bool


@dataclasses.dataclass(slots=True, frozen=True)
class End:
    """One end of a run, as Postern showed it or told of it. A run that is replayed has several."""
    state: str
    at: float  # by Postern's wall clock

    @classmethod
    def of(cls, run):
        return cls(run["state"], datetime.datetime.fromisoformat(run["endedAt"]).timestamp())


@dataclasses.dataclass(slots=True)
class Call:
    number: int
    connection: str = ""
    method: str = "GET"
    safe: bool = True
    keyed: bool = False  # it is not safe by itself, but its API honours keys for a time
    event: bool = False  # under the profile `event`
    fallback: tuple = ()  # the other connections that it may ask
    stored: bool = False  # handed over as a run
    body: tuple = digest(b"")
    rows: list | None = None  # a walk's, as its API holds them
    asks: list = dataclasses.field(default_factory=list)
    seen: list = dataclasses.field(default_factory=list)  # Answer, Fault and Rows
    run_ids: list = dataclasses.field(default_factory=list)  # from each 202
    refused: bool = False  # Postern said that it had not stored the run
    cancelled: bool = False  # its caller asked for that
    ending: str | None = None  # the run's state after the APIs had recovered and failed runs were replayed
    order: str | None = None
    delay: float = 0
    handed_at: float = 0  # before it was first sent
    accepted_at: float | None = None  # after its first 202
    tenant: str | None = None
    key: str | None = None  # a run's idempotency key
    refusal: str | None = None  # the fault that it was refused with
    tries: int = 1  # how often it was handed over
    via: str | None = None  # the address of the replica that a direct call was sent to
    ended_at: float = math.inf  # when its caller was done; never, for a run that may have been accepted later


class History:
    def __init__(self):
        self.calls = {}
        self.homes = {}  # each credential, and the one place where it belongs
        self.sightings = set()  # (credential, place)
        self.strays = []  # requests at an origin that is not configured, or that no caller made
        self.ends = collections.defaultdict(set)  # by the run's id: those that an operator saw
        self.notices = collections.defaultdict(dict)  # by the run's id: the End that came with each idempotency key
        self.wall_ahead = time.time() - time.monotonic()  # None if Postern's wall clock is meddled with
        self.frozen_until = 0  # when a replica was last frozen
        self.replicas = 1
        self.outages = []  # (from, until) for each time that a replica was frozen or the store was away
        self.changes = collections.defaultdict(list)  # by (connection, tenant), in their order
        self.rebuffs = collections.defaultdict(list)  # by a tenant's secret: when it met a 410 or invalid_grant
        self.owners = collections.defaultdict(set)  # by the run's id: each (connection, tenant) that it was shown with
        self.tally = collections.Counter()
