import pytest

from adapters.keys.ring import BrokenSeal, KeyRing
from entities.clouds.provider_secret import CloudCredentials
from entities.errors import StartupError
from entities.records.record import SYSTEM, Record

SECRET = CloudCredentials(aws_secret_key="marker-secret")


def sealed_record(keys):
    record = Record(account_name="a", display_name="", created_by=SYSTEM)
    record.sealed = keys.seal(record, SECRET)
    return record


def test_a_secret_opens_with_the_saved_ring(tmp_path):
    record = sealed_record(KeyRing.create(tmp_path / "ring"))
    assert b"marker" not in record.sealed.data
    assert KeyRing.load(tmp_path / "ring").open(record, CloudCredentials) == SECRET
    assert (tmp_path / "ring").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("moved", [{"id": "another"}, {"account_name": "another"}])
def test_a_secret_copied_to_another_record_does_not_open(tmp_path, moved):
    keys = KeyRing.create(tmp_path / "ring")
    with pytest.raises(BrokenSeal):
        keys.open(sealed_record(keys).model_copy(update=moved), CloudCredentials)


@pytest.mark.parametrize("text", ["", "[]", '{"active": "a", "keys": {"a": "AAAA"}}', "{}"])
def test_a_damaged_ring_is_named(tmp_path, text):
    (tmp_path / "ring").write_text(text)
    with pytest.raises(StartupError, match="is not a key ring"):
        KeyRing.load(tmp_path / "ring")
