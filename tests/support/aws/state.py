"""One account's resources, read and corrected in moto's own objects."""

import base64
import gzip
import json

from moto.ec2.models import ec2_backends
from moto.elb.models import elb_backends
from moto.elbv2.models import elbv2_backends
from moto.iam.models import iam_backends
from moto.ssm.models import ssm_backends

from tests.support.aws.identities import NODE_ROLE, node_policy
from tests.support.simulated import SimulatedInstance


class State:
    def __init__(self, account_id, allocate):
        self.account_id = account_id
        self.iam = iam_backends[account_id]["global"]
        self.addresses = set()
        self.host_names = {}
        self.listings = {}
        """The answers given since the last change, because moto is slow to write one."""
        self._allocate = allocate
        self._regions = set()
        self._given = set()
        role = self.iam.create_role(NODE_ROLE, "{}", "/", None, "", [], None)
        role.put_policy("read-own-join-secrets", json.dumps(node_policy(account_id)))
        self._given.add(f"role {NODE_ROLE}")

    def close(self):
        for backends in (ec2_backends, elb_backends, elbv2_backends, iam_backends, ssm_backends):
            backends.pop(self.account_id, None)

    def add_stack_profile(self, name):
        self.listings.clear()
        if name not in self.iam.instance_profiles:
            self.iam.create_instance_profile(name, "/", [NODE_ROLE])
        self._given.add(f"instance-profile {name}")

    def new_address(self):
        address = self._allocate()
        self.addresses.add(address)
        return address

    def ec2(self, region):
        backend = ec2_backends[self.account_id][region]
        if region not in self._regions:
            self._regions.add(region)
            self._given |= set(self._regional(region))
        return backend

    def elbv2(self, region):
        self.ec2(region)
        return elbv2_backends[self.account_id][region]

    def balancers(self, region):
        """Each load balancer's subnet ids and group ids."""
        modern = self.elbv2(region).load_balancers.values()
        classic = elb_backends[self.account_id][region].load_balancers.values()
        return [
            *(([subnet.id for subnet in one.subnets], one.security_groups) for one in modern),
            *((one.subnets, one.security_groups) for one in classic),
        ]

    def ec2_tags(self, region, identifier):
        return dict(self.ec2(region).tags.get(identifier, {}))

    def balancing_tags(self, region, arn):
        return self.elbv2(region).tagging_service.get_tag_dict_for_resource(arn)

    def parameter_tags(self, region, name):
        self.ec2(region)
        tags = ssm_backends[self.account_id][region]._resource_tags
        return dict(tags.get("Parameter", {}).get(name, {}))

    def ec2_ids(self, region):
        """The ids of what exists, by type."""
        ec2 = self.ec2(region)
        return {
            "vpc": list(ec2.vpcs),
            "subnet": [one for zone in ec2.subnets.values() for one in zone],
            "internet-gateway": list(ec2.internet_gateways),
            "route-table": list(ec2.route_tables),
            "security-group": [one for vpc in ec2.groups.values() for one in vpc],
            "elastic-ip": [one.allocation_id for one in ec2.addresses],
            "instance": [one.id for one in ec2.all_instances() if one.state != "terminated"],
            "volume": list(ec2.volumes),
            "network-interface": list(ec2.enis),
        }

    def _regional(self, region):
        parameters = ssm_backends[self.account_id][region]._parameters
        ids = self.ec2_ids(region) | {
            "load-balancer": self.elbv2(region).load_balancers,
            "target-group": self.elbv2(region).target_groups,
            "classic-load-balancer": elb_backends[self.account_id][region].load_balancers,
            "parameter": [name for name, versions in parameters.items() if versions],
        }
        return [f"{kind} {one}" for kind, some in ids.items() for one in some]

    def leftovers(self):
        existing = [one for region in self._regions for one in self._regional(region)]
        existing += [f"role {role.name}" for role in self.iam.roles.values()]
        existing += [f"instance-profile {name}" for name in self.iam.instance_profiles]
        return sorted(set(existing) - self._given)

    def running(self):
        """moto's instances."""
        everywhere = (self.ec2(region).all_instances() for region in sorted(self._regions))
        return [one for some in everywhere for one in some if one.state == "running"]

    def instances(self):
        return [
            SimulatedInstance(
                id=one.id,
                name=self.ec2_tags(one.region_name, one.id).get("fleetgraph-name", one.id),
                zone=one.availability_zone,
                instance_type=one.instance_type,
                user_data=self.user_data(one),
                private_address=one.private_ip,
                public_address=one.public_ip,
            )
            for one in self.running()
        ]

    def endpoints(self):
        endpoints = {}
        for region in self._regions:
            for address in self.ec2(region).addresses:
                endpoints[address.public_ip] = [address.instance.id] if address.instance else []
            elbv2 = self.elbv2(region)
            for balancer in elbv2.load_balancers.values():
                endpoints[balancer.dns_name] = [
                    target
                    for group in elbv2.target_groups.values()
                    if balancer.arn in group.load_balancer_arns
                    for target in group.targets
                ]
        return endpoints

    def vanish(self, instance_id):
        self.listings.clear()
        (region,) = [one.region_name for one in self.running() if one.id == instance_id]
        self.ec2(region).terminate_instances([instance_id])
        self.elbv2(region).notify_terminate_instances([instance_id])
        self.settle(region)

    def settle(self, region):
        """Do what AWS does as a side effect, and replace the addresses that moto invented."""
        ec2 = self.ec2(region)
        for address in ec2.addresses:
            if address.instance and address.instance.state == "terminated":
                ec2.disassociate_address(address=address.public_ip)
        stable = {address.eni.id: address.public_ip for address in ec2.addresses if address.eni}
        for interface in ec2.enis.values():
            if interface.private_ip_address not in self.addresses:
                private = interface.private_ip_address = self.new_address()
                interface.private_ip_addresses = [{"Primary": True, "PrivateIpAddress": private}]
                interface.private_dns_name = private
            if interface.public_ip:
                interface.public_ip = stable.get(interface.id, interface.private_ip_address)
        for balancers in (self.elbv2(region), elb_backends[self.account_id][region]):
            for balancer in balancers.load_balancers.values():
                if balancer.dns_name not in self.addresses:
                    self.host_names[balancer.dns_name] = self.new_address()
                    balancer.dns_name = self.host_names[balancer.dns_name]
        subnets = self.ec2_ids(region)["subnet"]
        for table in ec2.route_tables.values():
            table._associations = {k: v for k, v in table._associations.items() if v in subnets}

    @staticmethod
    def user_data(instance):
        data = base64.b64decode(instance.user_data.as_bytes()) if instance.user_data else b""
        return (gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data).decode()
