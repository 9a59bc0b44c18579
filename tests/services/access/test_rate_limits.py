from services.access import rate_limits
from services.access.rate_limits import Rate


def test_an_allowance_is_spent_at_once_and_comes_back_evenly():
    moment = 0
    rate = Rate(3, lambda: moment)
    for _ in range(3):
        assert rate.wait("a") == 0
        rate.spend("a")
    assert (rate.wait("a"), rate.wait("b")) == (20, 0)
    moment = 15
    assert rate.wait("a") == 5

    moment = 3600
    for _ in range(5):
        rate.spend("a")
    assert rate.wait("a") == 60


def test_only_the_keys_that_were_used_last_are_kept(monkeypatch):
    monkeypatch.setattr(rate_limits, "MAX_KEYS", 2)
    rate = Rate(1)
    for key in "abac":
        rate.spend(key)
    assert [key for key in "abc" if key in rate] == ["a", "c"]
