"""The strict layer: the way of one call through faults, identity, policy, rules and moto."""

import base64
import copy
import itertools
import re
import threading
import traceback

from tests.support.aws import catalogue
from tests.support.aws.http import Refused
from tests.support.aws.identities import Identities
from tests.support.aws.moto_calls import Moto
from tests.support.aws.permissions import named_ec2_resources, needed
from tests.support.aws.rules import NOT_FOUND, Rules
from tests.support.aws.state import State

_account_ids = itertools.count(200_000_000_001)

_READS = ("Describe", "Get", "List")
# The list in each answer, and the key that identifies its items.
_LISTS = {
    "DescribeAddresses": ("Addresses", "AllocationId"),
    "DescribeInstanceTypeOfferings": ("InstanceTypeOfferings", "InstanceType"),
    "DescribeInstanceTypes": ("InstanceTypes", "InstanceType"),
    "DescribeInstances": ("Reservations", "ReservationId"),
    "DescribeInternetGateways": ("InternetGateways", "InternetGatewayId"),
    "DescribeLoadBalancers": ("LoadBalancers", "LoadBalancerArn"),
    "DescribeNetworkInterfaces": ("NetworkInterfaces", "NetworkInterfaceId"),
    "DescribeParameters": ("Parameters", "Name"),
    "DescribeRouteTables": ("RouteTables", "RouteTableId"),
    "DescribeSecurityGroups": ("SecurityGroups", "GroupId"),
    "DescribeSubnets": ("Subnets", "SubnetId"),
    "DescribeTargetGroups": ("TargetGroups", "TargetGroupArn"),
    "DescribeVolumes": ("Volumes", "VolumeId"),
    "DescribeVpcs": ("Vpcs", "VpcId"),
    "ListInstanceProfiles": ("InstanceProfiles", "Arn"),
    "ListRoles": ("Roles", "Arn"),
}
# The parameter that makes a repeated call the same call.
_IDEMPOTENT = {
    "CreateLoadBalancer": "Name",
    "CreateRouteTable": "ClientToken",
    "CreateTargetGroup": "Name",
    "RunInstances": "ClientToken",
}
_HOST_NAME = re.compile(r"\b(?:ip|ec2)-(\d+)-(\d+)-(\d+)-(\d+)\.[a-z0-9.-]+")
_ADDRESS = re.compile(r"<(?:\w*(?:[iI]pAddress|ublicIp|[dD]nsName|DNSName))>([^<\s]+)<")


class Account:
    def __init__(self, cloud):
        self.id = str(next(_account_ids))
        self.lock = threading.RLock()
        self.identities = Identities(self.id)
        self.state = State(self.id, cloud.allocate)
        self._cloud = cloud
        self.hidden = {}
        self._repeatable = {}

    def close(self):
        with self.lock:
            self.state.close()

    def answer(self, call):
        faults = self._cloud.faults
        with self.lock:
            faults.calls.append(call.name)
            try:
                answer = 200, self._with_our_addresses(self._serve(call))
            except Refused as refused:
                answer = call.error(refused)
            except Exception:
                answer = call.error(Refused("SimulationFailed", traceback.format_exc(-1)))
        after_call = faults.after_call
        return None if after_call and after_call(call.name) else answer

    def _serve(self, call):
        faults = self._cloud.faults
        if faults.throttled > 0:
            faults.throttled -= 1
            code = call.by_service("RequestLimitExceeded", "ThrottlingException", "Throttling")
            raise Refused(code, status=call.by_service(503, 400, 400))
        caller = self.identities.authenticate(call)
        if call.region not in catalogue.REGIONS:
            raise Refused("AuthFailure", "The region is not enabled", 401)
        if not call.name.startswith(_READS):
            self.state.listings.clear()
        if not call.name.startswith(("Describe", "List")) or any(self.hidden.values()):
            return self._serve_for(caller, call)
        key = call.access_key, call.region, call.name, call.body, self._cloud.page_size
        if key not in self.state.listings:
            self.state.listings[key] = self._serve_for(caller, call)
        return self.state.listings[key]

    def _serve_for(self, caller, call):
        moto = None if call.service == "ecr" else Moto(call, self.id)
        is_write = not call.name.startswith(_READS)
        if call.service == "ec2" and not call.name.startswith("Describe"):
            self._require_visible(call)
        for action, resource, context in needed(call, self.state):
            if not caller.may(action, resource, context):
                codes = ("UnauthorizedOperation", "AccessDeniedException", "AccessDenied")
                message = f"{caller.arn} may not {action} on {resource}"
                raise Refused(call.by_service(*codes), message, call.by_service(403, 400, 403))
        if call.name == "GetAuthorizationToken":
            return self._cloud.ecr_logins.issue(call, caller)
        if call.service == "sts":
            return moto.text(self.identities.sts(call, caller))
        return self._write(call, moto) if is_write else self._read(call, moto)

    def _is_hidden(self, identifier):
        """Asking counts as one read."""
        reads = self.hidden.get(identifier, 0)
        if reads:
            self.hidden[identifier] = reads - 1
        return reads > 0

    def _require_visible(self, call):
        existing = self.state.ec2_ids(call.region)
        existing["instance"] = [one.id for one in self.state.ec2(call.region).all_instances()]
        for kind, identifier in named_ec2_resources(call, self.state):
            if identifier not in existing[kind] or self._is_hidden(identifier):
                raise Refused(NOT_FOUND[kind], f"The ID '{identifier}' does not exist")

    def _read(self, call, moto):
        given = call.parameters
        if call.name == "GetConsoleOutput":
            output = self._cloud.consoles.get(given["InstanceId"], "")
            return moto.text({"Output": base64.b64encode(output.encode()).decode()})
        is_paged = call.service in ("ec2", "elbv2") and call.name != "DescribeAddresses"
        token_in, token_out = call.by_service(
            ("NextToken",) * 2, (None,) * 2, ("Marker", "NextMarker")
        )
        start = int(given.pop(token_in, 0)) if is_paged else 0
        answer, text = catalogue.answer(call), None
        if answer is None:
            Rules(call, self.state, self._cloud.faults, self._is_hidden).check()
            given |= {"MaxResults": 1000} if call.name == "DescribeInstances" else {}
            answer, text = moto.run(lambda: None)
        if call.name not in _LISTS or call.service == "elb":
            return text or moto.text(answer)
        key, id_key = _LISTS[call.name]
        listed = answer.get(key, [])
        shown = [
            one for one in listed if one.get("Path", "").startswith(given.get("PathPrefix", ""))
        ]
        if is_paged:
            end = start + self._cloud.page_size
            answer |= {token_out: str(end)} if end < len(shown) else {}
            shown = shown[start:end]
        shown = [one for one in shown if not self._is_hidden(_identity(one, id_key))]
        return text if text and shown == listed else moto.text(answer | {key: shown})

    def _write(self, call, moto):
        given, region = call.parameters, call.region
        token = given.get(_IDEMPOTENT.get(call.name))
        key = (region, call.name, token)
        if key in self._repeatable and self._still_counts(call, key):
            return self._repeat(call, moto, key)
        request = copy.deepcopy(given)
        Rules(call, self.state, self._cloud.faults, self._is_hidden).check()
        if call.name == "AllocateAddress":
            given["Address"] = self.state.new_address()
        before = set(self.state.leftovers())
        answer, text = moto.run(lambda: self.state.settle(region))
        self.state.settle(region)
        if call.name == "RunInstances":
            self._tag_interfaces(call, answer)
        created = {one.partition(" ")[2] for one in set(self.state.leftovers()) - before}
        self._hide(call, answer, created)
        if token:
            self._repeatable[key] = (request, answer, created)
        return text

    def _still_counts(self, call, key):
        """A client token outlives its resource; a name is free again."""
        existing = {one.partition(" ")[2] for one in self.state.leftovers()}
        return call.service == "ec2" or self._repeatable[key][2] <= existing

    def _repeat(self, call, moto, key):
        request, answer, _ = self._repeatable[key]
        if request != call.parameters:
            name = call.name.removeprefix("Create")
            raise Refused(
                call.by_service("IdempotentParameterMismatch", "", f"Duplicate{name}Name")
            )
        if call.name == "RunInstances":
            return moto.text(self.state.ec2(call.region).reservations[answer["ReservationId"]])
        return moto.text(answer)

    def _tag_interfaces(self, call, answer):
        ec2 = self.state.ec2(call.region)
        for specification in call.parameters.get("TagSpecifications", []):
            if specification["ResourceType"] == "network-interface":
                tags = {tag["Key"]: tag["Value"] for tag in specification["Tags"]}
                ec2.get_instance(answer["Instances"][0]["InstanceId"]).nics[0].add_tags(tags)

    def _hide(self, call, answer, created):
        if call.service == "iam":
            created = {one["Arn"] for one in answer.values() if isinstance(one, dict)}
        if call.name == "AddRoleToInstanceProfile":
            created = {f"ec2 {call.parameters['InstanceProfileName']}"}
        self.hidden |= dict.fromkeys(created, self._cloud.faults.invisible_for)

    def _with_our_addresses(self, text):
        if not text.lstrip().startswith("<"):
            return text
        text = _HOST_NAME.sub(r"\1.\2.\3.\4", text)
        for name, address in self.state.host_names.items():
            text = text.replace(name, address)
        invented = set(_ADDRESS.findall(text)) - self.state.addresses
        assert not invented, "moto invented an address that the strict layer does not replace"
        return text


def _identity(item, id_key):
    return item["Instances"][0]["InstanceId"] if id_key == "ReservationId" else item[id_key]
