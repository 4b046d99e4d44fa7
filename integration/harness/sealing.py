"""What the tests of sealing share."""

import base64
import hashlib
import hmac

from .postern import run_postern
from .runs import submit
from .steps import answer

OLD, NEW, OTHER = (base64.b64encode(hashlib.sha256(name).digest()).decode() for name in (b"old", b"new", b"other"))
MARK = b"\xf5\0PSTN\x1a\x01"
LARGE = "planted-large " * 15_000
FUNCTIONS = {"all": {"connection": "api", "method": "GET", "path": "/items",
                     "paginate": {"type": "cursor", "items": "/data", "next": "/next", "param": "after",
                                  "keep": "/sync"}}}


def key_id(key):
    return hmac.digest(base64.b64decode(key), b"postern key id", "sha256")[:6].hex()


def holds(contents, wanted):
    """As it is, or as pg_dump spells bytes in either of its formats."""
    escaped = b"".join(b"%c" % byte if 32 <= byte < 127 else b"\\\\%03o" % byte
                       for byte in wanted.replace(b"\\", b"\\" * 4))
    return any(spelling in contents for spelling in (wanted, wanted.hex().encode(), escaped))


def holds_sealed(contents, key):
    return holds(contents, MARK + bytes.fromhex(key_id(key)))


def rekey(postern, *arguments):
    """With the configuration that it has now."""
    listen = ["--listen", postern.address] if postern.running else []
    return run_postern("store", "rekey", "--config", postern.config_path, *listen, *arguments)


def refusal(postern, **settings):
    """Why it does not start."""
    assert not postern.configure(**settings).try_launch()
    postern.wait_for_exit(1)
    return postern.log.wait_for("start_failed")["message"]


class Planted:
    """Runs that put the word "planted" into every place that takes a user's text. The Postern needs FUNCTIONS."""

    def __init__(self, api, postern):
        self.postern = postern
        api.script(answer(503), answer(201, "planted-answer", {"X-Note": "planted-field"}),
                   answer(200, LARGE), answer(400, "planted-refusal"),
                   answer(json={"data": ["planted-row"], "next": "planted-cursor"}),
                   answer(json={"data": ["planted-last"], "next": None, "sync": "planted-kept"}))
        self.small = self._end("PUT", "/api/planted-path?planted-query", "planted-body",
                               {"X-Note": "planted-header", "Postern-Order": "planted-order"}, "planted-key")
        self.large = self._end("POST", "/api/large", LARGE)
        self.failed = self._end("POST", "/api/planted-audit")
        self.walk = self._end("GET", "/_fn/all")
        self.check(postern)

    def _end(self, *request):
        run = submit(self.postern, *request)
        run.end()
        return run

    def check(self, postern):
        """All of it can be read back."""
        def text(run, route=""):
            return postern.get(run.path + route).text

        response = postern.get(self.small.path + "/response")
        assert (response.text, response.headers["X-Note"]) == ("planted-answer", "planted-field")
        assert "planted-key" in text(self.small) and "planted-refusal" in text(self.failed, "/asks")
        assert "planted-header" in text(self.small, "/request") and text(self.small, "/request/body") == "planted-body"
        assert text(self.large, "/response") == text(self.large, "/request/body") == LARGE
        assert text(self.walk, "/items") == '"planted-row"\n"planted-last"\n' and "planted-kept" in text(self.walk)
        assert "planted-audit" in postern.get("/_audit").text
