"""Who calls the simulated AWS, and what IAM would allow them.

Policies are judged by action, resource and the conditions `Null`, `StringLike` and `StringEquals`,
with policy variables. Anything else is an error here, so that nothing passes by being ignored.
"""

import re
import secrets
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache

from adapters.aws import stack_template
from entities.clouds.aws.secret import AwsKeys
from tests.support.aws.http import Refused

STACK_PROFILE = "stack-nodes"
NODE_ROLE = "stack-node-role"


def allow(*actions):
    return [{"Effect": "Allow", "Action": list(actions), "Resource": "*"}]


@cache
def _stack_resources():
    from ruamel.yaml import YAML

    # The functions that the policies use take one text each, which `_resolve` fills in.
    text = re.sub(r"!GetAtt (\S+)", r"${\1}", stack_template())
    return YAML(typ="safe").load(re.sub(r"![A-Z]\w+", "", text))["Resources"]


def _resolve(node, account_id):
    if isinstance(node, dict):
        return {key: _resolve(value, account_id) for key, value in node.items()}
    if isinstance(node, list):
        return [_resolve(value, account_id) for value in node]
    values = {
        "AWS::Partition": "aws",
        "AWS::AccountId": account_id,
        "InstanceProfileName": STACK_PROFILE,
        "NodeRole.Arn": f"arn:aws:iam::{account_id}:role/{NODE_ROLE}",
    }
    return _substitute(node, values)


def _substitute(text, values):
    return re.sub(r"\$\{(.+?)}", lambda match: values.get(match[1], match[0]), text)


def stack_policy(account_id):
    policies = [_stack_resources()[name] for name in ("ManageClustersPolicy", "KeepBackupsPolicy")]
    statements = [it for one in policies for it in one["Properties"]["PolicyDocument"]["Statement"]]
    return _resolve(statements, account_id)


def node_policy(account_id):
    (policy,) = _stack_resources()["NodeRole"]["Properties"]["Policies"]
    return _resolve(policy["PolicyDocument"], account_id)


def _listed(value):
    return value if isinstance(value, list) else [value]


def _holds(operator, key, expected, context):
    if operator == "Null":
        return (key not in context) == (expected == "true")
    if operator == "StringLike":
        return key in context and any(fnmatchcase(context[key], it) for it in _listed(expected))
    assert operator == "StringEquals", f"{operator} is not simulated"
    return context.get(key) in [_substitute(value, context) for value in _listed(expected)]


def _allows(statement, action, resource, context):
    assert statement["Effect"] == "Allow", "only Allow is simulated"
    return (
        any(fnmatchcase(action, pattern) for pattern in _listed(statement["Action"]))
        and any(fnmatchcase(resource, pattern) for pattern in _listed(statement["Resource"]))
        and all(
            _holds(operator, key, expected, context)
            for operator, tests in statement.get("Condition", {}).items()
            for key, expected in tests.items()
        )
    )


@dataclass(frozen=True)
class Caller:
    arn: str
    keys: AwsKeys
    token: str | None
    statements: list
    context: dict = field(default_factory=dict)

    def may(self, action, resource, context):
        context = context | self.context
        return any(_allows(statement, action, resource, context) for statement in self.statements)


class Identities:
    def __init__(self, account_id):
        self.account_id = account_id
        self.callers = {}
        self.roles = {}
        """The external id and the statements of each role that the broker may assume, by ARN."""

    def arn(self, resource, service="iam"):
        return f"arn:aws:{service}::{self.account_id}:{resource}"

    def add_user(self, name, statements):
        return self._add("AKIA", self.arn(f"user/{name}"), None, statements, {}).keys

    def add_session(self, role, session, statements, context):
        arn = self.arn(f"assumed-role/{role}/{session}", "sts")
        return self._add("ASIA", arn, f"{secrets.token_hex(24)}/+=", statements, context)

    def _add(self, prefix, arn, token, statements, context):
        keys = AwsKeys(prefix + secrets.token_hex(8).upper(), f"{secrets.token_hex(19)}/+")
        self.callers[keys.access_key] = Caller(arn, keys, token, statements, context)
        return self.callers[keys.access_key]

    def authenticate(self, call):
        caller = self.callers.get(call.access_key)
        if caller is None or caller.token != call.headers.get("x-amz-security-token"):
            codes = ("AuthFailure", "UnrecognizedClientException", "InvalidClientTokenId")
            raise Refused(call.by_service(*codes), status=call.by_service(401, 400, 403))
        if not call.is_signed_with(caller.keys.secret_key):
            codes = ("AuthFailure", "InvalidSignatureException", "SignatureDoesNotMatch")
            raise Refused(call.by_service(*codes), status=call.by_service(401, 400, 403))
        return caller

    def sts(self, call, caller):
        given = call.parameters
        if call.name == "GetCallerIdentity":
            return {"Account": self.account_id, "Arn": caller.arn, "UserId": caller.keys.access_key}
        external_id, statements = self.roles.get(given.get("RoleArn"), (None, None))
        is_broker = caller.arn == self.arn("user/broker")
        if not (is_broker and statements and given.get("ExternalId") == external_id):
            raise Refused("AccessDenied", status=403)
        role = given["RoleArn"].rpartition("/")[2]
        session = self.add_session(role, given["RoleSessionName"], statements, {})
        return {
            "AssumedRoleUser": {"Arn": session.arn, "AssumedRoleId": session.keys.access_key},
            "Credentials": {
                "AccessKeyId": session.keys.access_key,
                "SecretAccessKey": session.keys.secret_key,
                "SessionToken": session.token,
            },
        }
