"""What a mock of AWS needs: made-up keys, a check of signatures, and errors as AWS writes them."""

import hashlib
import hmac
import re
import time
from urllib.parse import quote

from harness import answer

KEYS = {"accessKeyId": "AKIDPOSTERN", "secretAccessKey": "made/up+secret"}
SESSION = "IQoJb3JpZ2luX2VjE/made+up/session+token+that+must+stay+hidden=="


def aws(service="s3", **source):
    return {"type": "aws", "region": "eu-west-1", "service": service, **(source or KEYS)}


def signed_by(request, secret=KEYS["secretAccessKey"]):
    """Checks the signature of a request with a plain path and query, and returns the id of its key."""
    key_id, scope, names, signature = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)",
        *request.headers.get_all("Authorization")).groups()
    values = {name: ",".join(request.headers.get_all(name)) for name in names.split(";")} | {"host": request.authority}
    assert {name.lower() for name, _ in request.headers if name.lower().startswith("x-amz-")} <= set(values)
    path, _, query = request.target.partition("?")
    payload = request.headers["X-Amz-Content-Sha256"]
    assert "PAYLOAD" in payload or payload == hashlib.sha256(request.body).hexdigest()
    canonical = "\n".join([request.method, path if "/s3/" in scope else quote(path), "&".join(sorted(query.split("&"))),
                           *(f"{name}:{value}" for name, value in values.items()), "", names, payload])
    stamp = request.headers["X-Amz-Date"]
    assert scope.startswith(stamp[:8])
    key = f"AWS4{secret}".encode()
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    for part in *scope.split("/"), f"AWS4-HMAC-SHA256\n{stamp}\n{scope}\n{digest}":
        key = hmac.digest(key, part.encode(), "sha256")
    assert key.hex() == signature
    return key_id


def xml_error(status, code, more=""):
    return answer(status, f'<?xml version="1.0"?>\n<Error><Code>{code}</Code>{more}</Error>')


def temporary_keys(number, token_name, seconds=3600):
    return {"AccessKeyId": f"ASIA{number}", "SecretAccessKey": f"secret-{number}", token_name: f"{number}{SESSION}",
            "Expiration": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds))}


def from_agent(number, **options):
    return answer(json=temporary_keys(number, "Token", **options))


def from_sts(number, **options):
    keys = temporary_keys(number, "SessionToken", **options)
    return answer(200, '<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">\n'
                  "<AssumeRoleWithWebIdentityResult><Credentials>\n"
                  + "".join(f"  <{name}>{value}</{name}>\n" for name, value in keys.items())
                  + "</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>")
