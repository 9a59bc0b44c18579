import os

import pytest

from adapters.keys.file import KeyFile, is_writable
from adapters.keys.ring import KeyRing
from entities.errors import StartupError


def test_a_file_is_replaced_only_by_a_ring_with_all_its_keys(tmp_path):
    path, ring = tmp_path / "ring", KeyFile.generate()
    ring.write(path)
    longer = ring.with_new_key()
    longer.write(path)
    (tmp_path / "notes").write_text("mine")

    for other, target in ((ring, path), (KeyFile.generate(), path), (ring, tmp_path / "notes")):
        with pytest.raises(StartupError, match="would be lost"):
            other.write(target)
    assert KeyFile.read(path) == longer
    assert (tmp_path / "notes").read_text() == "mine"
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_new_ring_replaces_nothing_not_even_a_broken_link(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "not-mounted")
    for name, cause in (("link", "File exists"), ("no/folder", "No such file")):
        with pytest.raises(StartupError, match=cause):
            KeyRing.create(tmp_path / name)
    assert [each.is_symlink() for each in tmp_path.iterdir()] == [True]


def test_a_linked_ring_is_written_where_it_lies_and_keeps_its_owner(tmp_path):
    real, link, ring = tmp_path / "real", tmp_path / "link", KeyFile.generate()
    ring.write(real)
    link.symlink_to(real)
    owner = os.geteuid() or 12345
    os.chown(real, owner, -1)
    ring.with_new_key().write(link)

    assert (len(KeyFile.read(real).keys), real.stat().st_uid) == (2, owner)
    assert is_writable(link)
    real.chmod(0o400)
    assert not is_writable(link)


def test_a_ring_in_use_learns_new_keys_and_outlasts_its_file(tmp_path):
    path = tmp_path / "ring"
    running = KeyRing.create(path)
    first = running.active
    KeyFile.read(path).with_new_key().write(path)
    sealed = KeyRing.load(path).seal_bytes(b"secret", "here")

    assert running.open_bytes(sealed, "here") == b"secret"
    path.write_text("damaged")
    running.reload()
    assert (running.open_bytes(sealed, "here"), running.active) == (b"secret", first)
