"""The simulated Cloud Storage: four methods on objects, held to the discovery document."""

import base64
import hashlib
from urllib.parse import parse_qsl, urlsplit

from tests.support.components.canned_http import Answer
from tests.support.gcp.discovery import InvalidRequest, check_storage_answer, validate_storage
from tests.support.gcp.store import Refused


class Storage:
    def __init__(self, cloud):
        self._cloud, self._objects = cloud, {}
        self.users = {}
        """The service accounts that may use each bucket's objects."""

    def create_bucket(self, name, emails):
        self._objects[name], self.users[name] = {}, set(emails)
        return self._objects[name]

    def respond(self, request):
        target, faults = urlsplit(request.target), self._cloud.faults
        try:
            method, given = validate_storage(
                request.verb, target.path, dict(parse_qsl(target.query))
            )
        except InvalidRequest as error:
            return Answer(400, {"error": {"code": 400, "message": str(error)}})
        faults.calls.append(method)
        try:
            answer = self._serve(request, method.rpartition(".")[2], given)
        except Refused as refused:
            error = {"error": {"code": refused.status, "message": str(refused)}}
            is_download = target.path.startswith("/download/")
            answer = Answer(refused.status, str(refused) if is_download else error)
        return None if faults.after_call and faults.after_call(method) else answer

    def _serve(self, request, verb, given):
        objects, name = self._opened(request, verb, given["bucket"]), given.get("object")
        if verb == "insert" and given.get("uploadType") == "media":
            objects[given["name"]] = request.body
            digest = base64.b64encode(hashlib.md5(request.body).digest()).decode()
            stored = {"kind": "storage#object", "size": str(len(request.body)), "md5Hash": digest}
            return Answer(200, check_storage_answer(stored, "Object"))
        if verb == "list":
            return Answer(200, check_storage_answer(self._page(objects, given), "Objects"))
        if name not in objects:
            raise Refused(404, "notFound", f"No such object: {given['bucket']}/{name}")
        if verb == "get" and request.target.startswith("/download/"):
            return Answer(200, objects[name])
        if verb == "delete":
            del objects[name]
            return Answer(204)
        raise Refused(501, "notImplemented", f"objects.{verb} is not simulated")

    def _opened(self, request, verb, bucket):
        account = self._cloud.accounts.bearer(request.headers.get("Authorization"), "storage")
        if account is None:
            raise Refused(401, "authError", "Invalid Credentials")
        if self._cloud.faults.throttled > 0:
            self._cloud.faults.throttled -= 1
            raise Refused(429, "rateLimitExceeded", "The rate limit was exceeded.")
        if bucket not in self._objects:
            raise Refused(404, "notFound", "The specified bucket does not exist.")
        if account.email not in self.users[bucket]:
            permission = f"storage.objects.{'create' if verb == 'insert' else verb}"
            raise Refused(403, "forbidden", f"{account.email} does not have {permission} access.")
        return self._objects[bucket]

    def _page(self, objects, given):
        prefix, after = given.get("prefix", ""), given.get("pageToken", "")
        rest = [name for name in sorted(objects) if name.startswith(prefix) and name > after]
        shown = rest[: self._cloud.page_size]
        page = {"kind": "storage#objects"}
        page |= {"items": [{"name": name} for name in shown]} if shown else {}
        return page | ({"nextPageToken": shown[-1]} if shown != rest else {})
