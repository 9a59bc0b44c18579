"""What AWS refuses and moto lets through. Each rule is named after the call that it checks."""

import base64
import re

from tests.support.aws import catalogue
from tests.support.aws.http import Refused

MOST_RULES = 60
NOT_FOUND = {
    "elastic-ip": "InvalidAllocationID.NotFound",
    "instance": "InvalidInstanceID.NotFound",
    "internet-gateway": "InvalidInternetGatewayID.NotFound",
    "network-interface": "InvalidNetworkInterfaceID.NotFound",
    "route-table": "InvalidRouteTableID.NotFound",
    "security-group": "InvalidGroup.NotFound",
    "subnet": "InvalidSubnetID.NotFound",
    "volume": "InvalidVolume.NotFound",
    "vpc": "InvalidVpcID.NotFound",
}
_QUOTAS = {
    "AllocateAddress": "AddressLimitExceeded",
    "CreateLoadBalancer": "TooManyLoadBalancers",
    "CreateVpc": "VpcLimitExceeded",
    "RunInstances": "VcpuLimitExceeded",
}


def _require(condition, code, message="refused by the simulated cloud", status=400):
    if not condition:
        raise Refused(code, message, status)


def _unused(users, identifier):
    _require(not any(users), "DependencyViolation", f"{identifier} has dependencies")


class Rules:
    def __init__(self, call, state, faults, is_hidden):
        self.call, self.state, self.faults, self.is_hidden = call, state, faults, is_hidden
        self.given, self.region = call.parameters, call.region
        self.ec2 = state.ec2(call.region)

    def check(self):
        if self.faults.quota_exhausted and self.call.name in _QUOTAS:
            raise Refused(_QUOTAS[self.call.name], "The limit has been reached.")
        rule = getattr(self, re.sub(r"(?=[A-Z])", "_", self.call.name).lower(), None)
        if rule and self.call.service != "elb":
            rule()

    def _run_instances(self):
        given, wanted = self.given, self.given["InstanceType"]
        image = catalogue.image(self.region, given["ImageId"])
        offered = catalogue.offerings(self.region)
        _require(wanted in offered, "InvalidParameterValue", f"Invalid value '{wanted}' for type")
        is_match = image["Architecture"] in catalogue.architectures(wanted)
        _require(is_match, "InvalidParameterValue", "The architectures do not match")
        size = len(base64.b64decode(given.get("UserData", "")))
        _require(size <= 16384, "InvalidParameterValue", "User data is limited to 16384 bytes")
        _require(len(given.get("ClientToken", "")) <= 64, "InvalidParameterValue")
        for disk in given.get("BlockDeviceMappings", []):
            _require(disk["Ebs"]["VolumeSize"] >= 8, "InvalidBlockDeviceMapping", "Too small")
            is_bootable = disk["Ebs"].get("VolumeType", "gp2") in ("gp2", "gp3", "standard")
            _require(is_bootable, "InvalidParameterValue", "Invalid volume type")
        kinds = {one["ResourceType"] for one in given.get("TagSpecifications", [])}
        is_spot = "InstanceMarketOptions" in given
        _require(is_spot or "spot-instances-request" not in kinds, "InvalidParameterValue")
        if name := given.get("IamInstanceProfile", {}).get("Name"):
            profile = self.state.iam.instance_profiles.get(name)
            _require(
                profile and profile.roles and not self.is_hidden(f"ec2 {name}"),
                "InvalidParameterValue",
                f"Value ({name}) for parameter iamInstanceProfile.name is invalid.",
            )
        (interface,) = given.get("NetworkInterfaces", [given])
        zone = self.ec2.get_subnet(interface["SubnetId"]).availability_zone
        _require(zone in offered[wanted], "Unsupported", f"{wanted} is not supported in {zone}")
        has_capacity = zone not in self.faults.zones_without_capacity
        _require(has_capacity, "InsufficientInstanceCapacity", f"No {wanted} in {zone}", 500)

    def _create_subnet(self):
        zones = catalogue.zones(self.region)
        _require(self.given["AvailabilityZone"] in zones, "InvalidParameterValue", "Invalid zone")

    def _gateways(self, vpc_id):
        return [
            one for one in self.ec2.internet_gateways.values() if one.vpc and one.vpc.id == vpc_id
        ]

    def _attach_internet_gateway(self):
        others = {one.id for one in self._gateways(self.given["VpcId"])}
        _require(others <= {self.given["InternetGatewayId"]}, "InvalidParameterValue")

    def _detach_internet_gateway(self):
        vpc_id = self.given["VpcId"]
        _unused((one.public_ip for one in self.ec2.enis.values() if one.vpc_id == vpc_id), vpc_id)
        subnets = {one.id for one in self.ec2.describe_subnets(filters={"vpc-id": [vpc_id]})}
        _unused((subnets & set(used) for used, _ in self.state.balancers(self.region)), vpc_id)

    def _associate_address(self):
        instance = self.ec2.get_instance(self.given["InstanceId"])
        _require(instance.state == "running", "IncorrectInstanceState")
        _require(self._gateways(instance.vpc_id), "Gateway.NotAttached")
        (address,) = self.ec2.address_by_allocation([self.given["AllocationId"]])
        if address.eni and self.given.get("AllowReassociation", True):
            self.ec2.disassociate_address(address=address.public_ip)

    def _release_address(self):
        (address,) = self.ec2.address_by_allocation([self.given["AllocationId"]])
        _require(not address.association_id, "InvalidIPAddress.InUse")

    def _authorize_security_group_ingress(self):
        present = self.ec2.get_security_group_from_id(self.given["GroupId"]).ingress_rules
        count = len(present) + len(self.given["IpPermissions"])
        _require(count <= MOST_RULES, "RulesPerSecurityGroupLimitExceeded")

    def _delete_security_group(self):
        group_id = self.given["GroupId"]
        _unused((g.id == group_id for i in self.ec2.enis.values() for g in i.group_set), group_id)
        _unused((group_id in groups for _, groups in self.state.balancers(self.region)), group_id)
        others = [g for vpc in self.ec2.groups.values() for g in vpc.values() if g.id != group_id]
        sources = (rule.source_group or {} for group in others for rule in group.ingress_rules)
        _unused((source.get("GroupId") == group_id for source in sources), group_id)

    def _delete_network_interface(self):
        interface = self.ec2.enis[self.given["NetworkInterfaceId"]]
        _require(not interface.instance, "InvalidNetworkInterface.InUse")

    def _delete_subnet(self):
        subnet_id = self.given["SubnetId"]
        _unused((one.subnet.id == subnet_id for one in self.ec2.enis.values()), subnet_id)
        _unused((subnet_id in used for used, _ in self.state.balancers(self.region)), subnet_id)

    def _delete_vpc(self):
        vpc_id = self.given["VpcId"]
        _unused(self._gateways(vpc_id), vpc_id)
        _unused((one.name != "default" for one in self.ec2.groups[vpc_id].values()), vpc_id)

    def _create_load_balancer(self):
        _require(re.fullmatch(r"[A-Za-z0-9-]{1,32}", self.given["Name"]), "ValidationError")
        subnet = self.ec2.get_subnet(self.given["Subnets"][0])
        _require(self._gateways(subnet.vpc_id), "InvalidSubnet", "VPC has no internet gateway")

    def _describe_tags(self):
        _require(len(self.given.get("ResourceArns", [])) <= 20, "ValidationError")

    def _put_parameter(self):
        _require(not (self.given.get("Overwrite") and "Tags" in self.given), "ValidationException")
        most = 4096 if self.given.get("Tier", "Standard") == "Standard" else 8192
        _require(len(self.given["Value"].encode()) <= most, "ValidationException")
