import pytest

from entities.errors import RateLimited, Unauthenticated
from services.access import failed_sign_ins
from services.access.failed_sign_ins import FailedSignIns, network_of

LONG = "x" * 32


class Door:
    def __init__(self):
        self.moment, self.right, self.checks = 0, {"short", "other", LONG}, 0
        self._failures = FailedSignIns(2, lambda: self.moment)

    async def knock(self, *secrets, host="10.0.0.1"):
        return [await self._status(secret, host) for secret in secrets]

    async def _status(self, secret, host):
        async def check():
            self.checks += 1
            if secret not in self.right:
                raise Unauthenticated
            return 200

        try:
            return await self._failures.checked(host, secret, check)
        except RateLimited:
            return 429
        except Unauthenticated:
            return 401


async def test_a_guesser_learns_nothing_until_its_allowance_is_back():
    door = Door()
    assert await door.knock("a", "b", "c", "short") == [401, 401, 429, 429]
    assert door.checks == 2
    assert await door.knock("other", host="10.0.0.2") == [200]
    door.moment = 30
    assert await door.knock("short") == [200]


async def test_its_neighbours_get_in_with_known_and_unguessable_credentials():
    door = Door()
    assert await door.knock("short", "a", "b", f"{LONG}?") == [200, 401, 401, 429]
    assert await door.knock("short", LONG) == [200, 200]
    door.right.remove(LONG)
    assert await door.knock(LONG, LONG) == [401, 429]


async def test_a_flood_of_long_credentials_stops_reaching_the_database(monkeypatch):
    monkeypatch.setattr(failed_sign_ins, "FURTHER_CHECKS_PER_MINUTE", 3)
    door = Door()
    await door.knock(LONG, *(f"{LONG}{n}" for n in range(20)))
    assert door.checks == 1 + 2 + 3
    assert await door.knock(LONG) == [200]


async def test_repeating_one_wrong_credential_locks_out_nobody_else():
    assert await Door().knock("old", "old", "old", "old", "short") == [401, 401, 429, 429, 200]


@pytest.mark.parametrize(
    ("host", "network"),
    [
        ("10.0.0.1", "10.0.0.1"),
        ("::ffff:10.0.0.1", "10.0.0.1"),
        ("2001:db8:0:1:a:b:c:d", "2001:db8:0:1::/64"),
        ("fe80::1%eth0", "fe80::/64"),
        ("no address", "unknown"),
    ],
)
def test_a_client_is_its_address_or_its_ipv6_network(host, network):
    assert network_of(host) == network
