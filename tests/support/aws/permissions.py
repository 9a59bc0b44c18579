"""The permissions that a call needs: an action on each resource that it names or creates."""

_EC2_IDS = {
    "AllocationId": "elastic-ip",
    "GroupId": "security-group",
    "InstanceId": "instance",
    "InternetGatewayId": "internet-gateway",
    "NetworkInterfaceId": "network-interface",
    "RouteTableId": "route-table",
    "SubnetId": "subnet",
    "VolumeId": "volume",
    "VpcId": "vpc",
}
_EC2_CREATES = {
    "AllocateAddress": ["elastic-ip"],
    "CreateInternetGateway": ["internet-gateway"],
    "CreateRouteTable": ["route-table"],
    "CreateSecurityGroup": ["security-group"],
    "CreateSubnet": ["subnet"],
    "CreateVpc": ["vpc"],
    "RunInstances": ["instance", "volume", "network-interface"],
}


def _keys(prefix, tags):
    if isinstance(tags, list):
        tags = {tag["Key"]: tag.get("Value", "") for tag in tags}
    return {f"aws:{prefix}/{key}": value for key, value in tags.items()}


def named_ec2_resources(call, state):
    """The type and id of each existing resource that an EC2 write touches."""
    given = call.parameters
    named = [(kind, given[key]) for key, kind in _EC2_IDS.items() if key in given]
    named += [("instance", one) for one in given.get("InstanceIds", [])]
    for interface in given.get("NetworkInterfaces", []):
        named.append(("subnet", interface["SubnetId"]))
        named += [("security-group", one) for one in interface.get("Groups", [])]
    ec2 = state.ec2(call.region)
    if call.name == "AssociateAddress" and (one := ec2.get_instance_by_id(given["InstanceId"])):
        named.append(("network-interface", one.nics[0].id))
    for address in ec2.addresses if call.name == "DisassociateAddress" else []:
        if address.association_id == given["AssociationId"]:
            named += [("elastic-ip", address.allocation_id), ("network-interface", address.eni.id)]
    return named


def _ec2(call, state, action):
    given, arn = call.parameters, f"arn:aws:ec2:{call.region}:{state.account_id}"
    tags = {one["ResourceType"]: one["Tags"] for one in given.get("TagSpecifications", [])}
    spot = ["spot-instances-request"] if "InstanceMarketOptions" in given else []
    for kind in _EC2_CREATES.get(call.name, []) + spot:
        yield action, f"{arn}:{kind}/*", _keys("RequestTag", tags.get(kind, []))
    for kind in tags:
        yield "ec2:CreateTags", f"{arn}:{kind}/*", {"ec2:CreateAction": call.name}
    for kind, identifier in named_ec2_resources(call, state):
        present = state.ec2_tags(call.region, identifier)
        yield action, f"{arn}:{kind}/{identifier}", _keys("ResourceTag", present)
    if "ImageId" in given:
        yield action, f"arn:aws:ec2:{call.region}::image/{given['ImageId']}", {}
    if profile := state.iam.instance_profiles.get(given.get("IamInstanceProfile", {}).get("Name")):
        for role in profile.roles:
            yield "iam:PassRole", role.arn, {"iam:PassedToService": "ec2.amazonaws.com"}


def _balancing(call, state, action):
    given = call.parameters
    arn = given.get("LoadBalancerArn") or given.get("TargetGroupArn") or "*"
    context = _keys("RequestTag", given.get("Tags", []))
    yield action, arn, context | _keys("ResourceTag", state.balancing_tags(call.region, arn))
    if given.get("Tags"):
        yield "elasticloadbalancing:AddTags", "*", {"elasticloadbalancing:CreateAction": call.name}


def _ssm(call, state, action):
    name = call.parameters.get("Name") or call.parameters.get("ResourceId", "")
    account = "" if name.startswith("/aws/") else state.account_id
    arn = f"arn:aws:ssm:{call.region}:{account}:parameter{name}"
    yield action, arn, _keys("ResourceTag", state.parameter_tags(call.region, name))
    if "Tags" in call.parameters:
        yield "ssm:AddTagsToResource", arn, {}


def _iam(call, state, action):
    name = call.parameters.get("InstanceProfileName")
    yield action, f"arn:aws:iam::{state.account_id}:instance-profile/{name}" if name else "*", {}


def needed(call, state):
    """Each is an action, a resource and the request's context."""
    action = f"{call.prefix}:{call.name}"
    if call.name == "GetCallerIdentity":
        return []
    kinds = {"ec2": _ec2, "elbv2": _balancing, "ssm": _ssm, "iam": _iam}
    if call.name.startswith("Describe") or call.service not in kinds:
        return [(action, "*", {})]
    return list(kinds[call.service](call, state, action)) or [(action, "*", {})]
