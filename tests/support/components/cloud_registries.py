"""ECR and Artifact Registry over the simulated clouds, whose logins and rights they check."""

import base64
import json
import re
import secrets
from urllib.parse import parse_qs, urlsplit

from tests.support.components.canned_http import Answer

_ECR_ACTIONS = {
    "manifests": "BatchGetImage",
    "blobs": "GetDownloadUrlForLayer",
    "tags": "ListImages",
}
_PATH = re.compile(r"/v2/(.+)/(manifests|blobs|tags)/[^/]+")


def _login(request):
    scheme, _, pair = request.headers.get("Authorization", "").partition(" ")
    return base64.b64decode(pair).decode().partition(":")[::2] if scheme == "Basic" else ("", "")


class EcrLogins:
    """Each is good in one region, with the rights of whoever asked for it."""

    def __init__(self):
        self.issued = {}

    def issue(self, call, caller):
        password = secrets.token_urlsafe(600)
        self.issued[password] = (call.region, caller)
        token = base64.b64encode(f"AWS:{password}".encode()).decode()
        return json.dumps({"authorizationData": [{"authorizationToken": token}]})

    def expire(self):
        self.issued.clear()


def ecr(aws, region, respond):
    """`respond` behind ECR's basic login."""

    def guarded(request):
        username, password = _login(request)
        valid_in, caller = aws.ecr_logins.issued.get(password, (None, None))
        if (username, valid_in) != ("AWS", region):
            return Answer(401, headers={"WWW-Authenticate": 'Basic service="ecr.amazonaws.com"'})
        if not (path := _PATH.fullmatch(urlsplit(request.target).path)):
            return Answer(404)
        arn = f"arn:aws:ecr:{region}:{aws.account_id}:repository/{path[1]}"
        is_allowed = caller.may(f"ecr:{_ECR_ACTIONS[path[2]]}", arn, {})
        return respond(request) if is_allowed else Answer(403)

    return guarded


def artifact_registry(gcp, realm, respond):
    """`respond` behind a token service at `realm`, which takes an access token as the password."""
    granted = {}

    def guarded(request):
        target = urlsplit(request.target)
        if target.path == urlsplit(realm).path:
            username, access_token = _login(request)
            project = parse_qs(target.query)["scope"][0].split(":")[1].partition("/")[0]
            if username != "oauth2accesstoken" or not gcp.may_pull(access_token, project):
                return Answer(403)
            granted[f"Bearer {(token := secrets.token_hex())}"] = project
            return Answer(200, {"token": token})
        if not (path := _PATH.fullmatch(target.path)):
            return Answer(404)
        if granted.get(request.headers.get("Authorization")) == path[1].partition("/")[0]:
            return respond(request)
        challenge = f'Bearer realm="{realm}",scope="repository:{path[1]}:pull"'
        return Answer(401, headers={"WWW-Authenticate": challenge})

    return guarded
