from entities.releases.value_changes import value_changes


def changes(before, after):
    return {
        each.path: "hidden" if each.redacted else (each.before, each.after)
        for each in value_changes(before, after)
    }


def test_each_changed_value_has_its_path():
    before = {"same": 1.0, "image": {"tag": "1"}, "hosts": ["a"], "gone": True, "flag": 1}
    after = {"same": 1, "image": {"tag": "2"}, "hosts": ["a", "b"], "flag": True}
    assert changes(before, after) == {
        "flag": (1, True),
        "gone": (True, None),
        "hosts.1": (None, "b"),
        "image.tag": ("1", "2"),
    }


def test_credentials_are_hidden_by_their_key_their_name_or_their_looks():
    values = {
        "auth": {"password": 1234, "enabled": True},
        "passwords": ["a"],
        "env": [{"name": "API_TOKEN", "value": "x"}, {"name": "MODE", "value": "fast"}],
        "url": "postgres://app:hunter2@db/app",
    }
    for found in (changes({}, values), changes(values, {})):
        hidden = {path for path, each in found.items() if each == "hidden"}
        assert hidden == {"auth.password", "passwords.0", "env.0.value", "url"}
