"""The forms of the simulated AWS's requests, answers and errors."""

import hashlib
import hmac
import json
import re
import uuid
from dataclasses import dataclass, field
from urllib.parse import parse_qs
from xml.sax.saxutils import escape

from tests.support.components.canned_http import Answer

_AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(?P<key>[^/]+)/(?P<scope>\d+/(?P<region>[^/]+)/"
    r"(?P<service>[^/]+)/aws4_request), *SignedHeaders=(?P<signed>[^,]+), *Signature=(?P<sum>\w+)"
)


class Refused(Exception):
    def __init__(self, code, message="refused by the simulated cloud", status=400):
        super().__init__(message)
        self.code, self.status = code, status


@dataclass
class Call:
    """A signed POST to `/`, which is how all the simulated services but S3 are called."""

    headers: dict
    body: bytes
    parameters: dict = field(default_factory=dict)

    def __post_init__(self):
        self._signature = _AUTHORIZATION.fullmatch(self.headers.get("authorization", ""))
        scope = self._signature or {"key": "", "region": "us-east-1", "service": "sts"}
        self.access_key, self.region, self.prefix = scope["key"], scope["region"], scope["service"]
        self.service = self.prefix
        if "x-amz-target" in self.headers:
            self.name = self.headers["x-amz-target"].rpartition(".")[2]
            return
        form = parse_qs(self.body.decode(errors="replace"))
        self.name = form.get("Action", [""])[0]
        if self.prefix == "elasticloadbalancing":
            self.service = "elb" if form.get("Version") == ["2012-06-01"] else "elbv2"

    def request_lines(self):
        return ["POST", "/", ""]

    def is_signed_with(self, secret_key):
        signed, scope = self._signature["signed"], self._signature["scope"]
        lines = [f"{n}:{' '.join(self.headers.get(n, '').split())}" for n in signed.split(";")]
        request = "\n".join([*self.request_lines(), *lines, "", signed, _sha256(self.body)])
        moment = self.headers.get("x-amz-date", "")
        text = "\n".join(["AWS4-HMAC-SHA256", moment, scope, _sha256(request.encode())])
        key = f"AWS4{secret_key}".encode()
        for part in (*scope.split("/"), text):
            key = hmac.digest(key, part.encode(), "sha256")
        return key.hex() == self._signature["sum"]

    def by_service(self, ec2, ssm, others):
        """Each family of services has its own code for the same error."""
        return {"ec2": ec2, "ssm": ssm, "ecr": ssm}.get(self.service, others)

    def error(self, refused):
        fields = f"<Code>{refused.code}</Code><Message>{escape(str(refused))}</Message>"
        return refused.status, self.by_service(
            f"<Response><Errors><Error>{fields}</Error></Errors></Response>",
            json.dumps({"__type": refused.code, "message": str(refused)}),
            f"<ErrorResponse><Error>{fields}</Error></ErrorResponse>",
        )


def _sha256(data):
    return hashlib.sha256(data).hexdigest()


def responder(answer):
    """For `serving_on`. `answer(call)` gives a status and a body, or None to hang up."""

    def respond(request):
        call = Call({name.lower(): value for name, value in request.headers.items()}, request.body)
        if (answered := answer(call)) is None:
            return None
        media_type = "application/x-amz-json-1.1" if "x-amz-target" in call.headers else "text/xml"
        return Answer(
            *answered, {"Content-Type": media_type, "x-amzn-RequestId": str(uuid.uuid4())}
        )

    return respond
