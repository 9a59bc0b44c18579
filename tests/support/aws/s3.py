"""The simulated S3: four calls on objects, each with its signature and its policy checked."""

import base64
import zlib
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from tests.support.aws.http import Call, Refused
from tests.support.components.canned_http import Answer

_OPERATIONS = {"PUT": "PutObject", "GET": "GetObject", "DELETE": "DeleteObject"}
_HEADERS = {"Content-Type": "application/xml", "x-amz-request-id": "simulated"}


@dataclass
class _Bucket:
    region: str
    owner: str
    objects: dict = field(default_factory=dict)


class _S3Call(Call):
    def __init__(self, request):
        super().__init__({name.lower(): it for name, it in request.headers.items()}, b"")
        self.body, self.verb, self.target = request.body, request.verb, urlsplit(request.target)
        self.bucket, _, self.key = unquote(self.target.path)[1:].partition("/")
        self.parameters = dict(parse_qsl(self.target.query, keep_blank_values=True))
        is_list = self.verb == "GET" and self.parameters.get("list-type") == "2"
        self.name = "ListObjectsV2" if is_list else self.key and _OPERATIONS.get(self.verb)

    def request_lines(self):
        return [self.verb, self.target.path, "&".join(sorted(self.target.query.split("&")))]


class S3:
    def __init__(self, cloud, identities):
        self._cloud, self._identities, self._buckets = cloud, identities, {}

    def create_bucket(self, name, region, owner):
        self._buckets[name] = _Bucket(region, owner)
        return self._buckets[name].objects

    def respond(self, request):
        call, faults = _S3Call(request), self._cloud.faults
        faults.calls.append(call.name)
        try:
            answer = Answer(*self._serve(call), _HEADERS)
        except Refused as refused:
            answer = Answer(refused.status, f"<Error><Code>{refused.code}</Code></Error>", _HEADERS)
        return None if faults.after_call and faults.after_call(call.name) else answer

    def _serve(self, call):
        if self._cloud.faults.throttled > 0:
            self._cloud.faults.throttled -= 1
            raise Refused("SlowDown", status=503)
        caller = self._identities.authenticate(call)
        if not call.name:
            raise Refused("NotImplemented", status=501)
        if (bucket := self._buckets.get(call.bucket)) is None:
            raise Refused("NoSuchBucket", status=404)
        if bucket.region != call.region:
            raise Refused("AuthorizationHeaderMalformed")
        arn, context = f"arn:aws:s3:::{call.bucket}", {"s3:ResourceAccount": bucket.owner}
        if call.name == "ListObjectsV2":
            prefix = call.parameters.get("prefix", "")
            _require(caller.may("s3:ListBucket", arn, context | {"s3:prefix": prefix}))
            return 200, self._page(bucket, prefix, call.parameters.get("continuation-token", ""))
        _require(caller.may(f"s3:{call.name}", f"{arn}/{call.key}", context))
        if call.name == "PutObject":
            checksum = base64.b64encode(zlib.crc32(call.body).to_bytes(4)).decode()
            if call.headers.get("x-amz-checksum-crc32") != checksum:
                raise Refused("BadDigest")
            bucket.objects[call.key] = call.body
            return 200, ""
        if call.name == "DeleteObject":
            bucket.objects.pop(call.key, None)
            return 204, ""
        if call.key not in bucket.objects:
            _require(caller.may("s3:ListBucket", arn, context))
            raise Refused("NoSuchKey", status=404)
        return 200, bucket.objects[call.key]

    def _page(self, bucket, prefix, after):
        rest = [key for key in sorted(bucket.objects) if key.startswith(prefix) and key > after]
        shown = rest[: self._cloud.page_size]
        parts = [f"<Contents><Key>{quote(key)}</Key></Contents>" for key in shown]
        parts.append(f"<IsTruncated>{str(shown != rest).lower()}</IsTruncated>")
        if shown != rest:
            parts.append(f"<NextContinuationToken>{shown[-1]}</NextContinuationToken>")
        parts.append("<EncodingType>url</EncodingType>")
        return f"<ListBucketResult>{''.join(parts)}</ListBucketResult>"


def _require(is_allowed):
    if not is_allowed:
        raise Refused("AccessDenied", status=403)
