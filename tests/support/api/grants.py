"""Grants, and guests who hold one."""

import secrets

FIELDS = """{
  metadata { name } recordVersion expiresAt expired
  spec { subjects groups issuer role clusterSelector clusterNames namespaces ttlSeconds }
}"""
CREATE = f"mutation ($grant: GrantIn!) {{ infra_createGrant(grant: $grant) {FIELDS} }}"
UPDATE = f"mutation ($grant: GrantIn!) {{ infra_updateGrant(grant: $grant) {FIELDS} }}"
RENEW = f"mutation ($name: String!) {{ infra_renewGrant(name: $name) {FIELDS} }}"
DELETE = "mutation ($name: String!) { infra_deleteGrant(name: $name) }"
GET = f"query ($name: String!) {{ infra_getGrant(name: $name) {FIELDS} }}"


def grant_input(name, **spec):
    """By default it makes the token of the same name a member."""
    spec = {"subjects": [name], "role": "member"} | spec
    return {"displayName": name, "metadata": {"name": name}, "spec": spec}


async def create_grant(admin, name, **spec):
    return await admin.one(CREATE, grant=grant_input(name, **spec))


async def delete_grant(admin, name):
    await admin.call(DELETE, name=name)


async def guest_with(admin, name=None, *, account_role="guest", **spec):
    """A client whose token and only grant are both called `name`, which it keeps as `.name`."""
    name = name or f"guest-{secrets.token_hex(3)}"
    await create_grant(admin, name, **spec)
    guest = await admin.with_role(account_role, name)
    guest.name = name
    return guest
