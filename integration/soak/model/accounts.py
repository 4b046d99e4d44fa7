"""Credentials that can be recognized wherever they turn up, and the issuer of those that expire."""

import base64
import itertools
import re
import time

from harness import answer, reset, stall

CREDENTIAL = re.compile(rb"secret-\d+-end")


class Accounts:
    """An account is a connection's standing with one API, such as `crm@h2`. Each has credentials of its own."""

    def __init__(self, history, folder):
        self._history = history
        self._folder = folder
        self._numbers = itertools.count(1)
        self._good_until = {}
        self._files = {}
        self._keys = {}

    def secret_file(self, home):
        """A setting that names the file with the secret for `home`."""
        if home not in self._files:
            self._rotate(home)
        return {"file": str(self._folder / home)}

    def api_key(self, home):
        """A second credential, for the query. It is watched like the others, but opens nothing."""
        if home not in self._keys:
            self._keys[home] = self.mint(home, life=0)
        return self._keys[home]

    def rotate(self, random):
        """Replaces one secret in its file. The old one is worthless at once."""
        self._rotate(random.choice(sorted(self._files)))

    def revoke_tokens(self):
        for token, until in self._good_until.copy().items():  # other threads mint meanwhile
            if until < float("inf"):
                self._good_until.pop(token, None)

    def look(self, place, data):
        """Notes every credential in `data` as seen at `place`. Returns whether one is good there."""
        found = [match.decode() for match in CREDENTIAL.findall(data)]
        self._history.sightings.update((credential, place) for credential in found)
        return any(self._history.homes.get(credential) == place
                   and self._good_until.get(credential, 0) > time.monotonic() for credential in found)

    def look_at_head(self, place, request):
        values = [request.target.encode()]
        for _, value in request.headers:
            values.append(base64.b64decode(value[6:]) if value.startswith("Basic ") else value.encode())
        return self.look(place, b"\n".join(values))

    def issuer_step(self, request, random, calm, elsewhere):
        account = request.path.removeprefix("/token/")
        self.look(f"issuer-{account}", request.body)
        if not self.look_at_head(f"issuer-{account}", request):
            return answer(401, json={"error": "invalid_client"})
        if not calm and random.random() < 0.1:
            echo = {"error": "invalid_request", "error_description": f"bad {self._files[f'issuer-{account}']}"}
            return random.choice([answer(503), answer(429), answer(200, "{"), reset(), stall(), answer(400, json=echo),
                                  answer(307, headers={"Location": f"{elsewhere}/token"})])
        life = 3600 if calm else random.choice([1, 2, 5])
        self._history.tally["tokens"] += 1
        return answer(json={"access_token": self.mint(account, life), "token_type": "Bearer", "expires_in": life})

    def mint(self, home, life):
        credential = f"secret-{next(self._numbers)}-end"
        self._history.homes[credential] = home
        self._good_until[credential] = time.monotonic() + life
        return credential

    def _rotate(self, home):
        old = self._files.get(home)
        self._files[home] = self.mint(home, float("inf"))
        draft = self._folder / "secret.draft"
        draft.write_text(self._files[home] + "\n")
        draft.replace(self._folder / home)
        self._good_until.pop(old, None)
