"""Handing one call to moto, without its web server."""

import json
from functools import cache

from botocore.parsers import create_parser
from moto.core import responses
from moto.core.request import Request
from moto.core.responses import ActionResult
from moto.core.utils import get_service_model
from moto.ec2.models.core import TaggedEC2Resource
from moto.ec2.responses import EC2Response
from moto.ec2.utils import EC2_PREFIX_TO_RESOURCE, get_prefix
from moto.elb.responses import ELBResponse
from moto.elbv2.responses import ELBV2Response
from moto.iam.responses import IamResponse
from moto.ssm.responses import SimpleSystemManagerResponse
from moto.sts.responses import TokenResponse

from tests.support.aws.http import Refused

_HANDLERS = {
    "ec2": EC2Response,
    "elb": ELBResponse,
    "elbv2": ELBV2Response,
    "iam": IamResponse,
    "ssm": SimpleSystemManagerResponse,
    "sts": TokenResponse,
}


def _own_tags(resource):
    if not resource.id:
        return []
    kind = EC2_PREFIX_TO_RESOURCE.get(get_prefix(resource.id), "")
    return [
        {"resource_id": resource.id, "key": key, "value": value, "resource_type": kind}
        for key, value in resource.ec2_backend.tags.get(resource.id, {}).items()
    ]


# The same answers, sooner: moto searches all tags for each resource, and lists its handler's
# methods for each call.
TaggedEC2Resource.get_tags = _own_tags
responses.method_names_from_class = cache(responses.method_names_from_class)


class Moto:
    """Making one parses the call's parameters into `call.parameters`."""

    def __init__(self, call, account_id):
        self._call = call
        self._handler = _HANDLERS[call.service]()
        headers = call.headers | {"x-moto-account-id": account_id}
        # moto reads the region from the URL, and connects to nothing.
        url = f"https://{call.prefix}.{call.region}.amazonaws.com/"
        self._handler.setup_class(Request.from_primitives("POST", url, headers, call.body))
        call.parameters = json.loads(call.body) if call.service == "ssm" else self._handler.params

    def run(self, before_answering):
        """The answer, as the SDK would parse it, and its text."""
        handler, serialized = self._handler, self._handler.serialized

        def serialize(result):
            before_answering()
            return serialized(result)

        handler.serialized = serialize
        status, _, body = handler.call_action()
        handler.serialized = serialized
        text = body.decode() if isinstance(body, bytes) else body or ""
        model = get_service_model(self._call.service)
        response = {"status_code": status, "headers": {}, "body": text.encode()}
        shape = model.operation_model(self._call.name).output_shape
        parsed = create_parser(model.protocol).parse(response, shape)
        parsed.pop("ResponseMetadata", None)
        if status >= 300:
            raise Refused(parsed["Error"]["Code"], parsed["Error"]["Message"] or "", status)
        return parsed, text

    def text(self, answer):
        body = self._handler.serialized(ActionResult(answer))[2]
        return body.decode() if isinstance(body, bytes) else body
