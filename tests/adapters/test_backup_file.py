import io

import pytest

from adapters.backup_file import BackupReader, BackupWriter
from entities.errors import StartupError

BATCHES = [("clusters", b"one"), ("clusters", b"two"), ("vpns", b"three")]


def written(batches=BATCHES):
    file = io.BytesIO()
    writer = BackupWriter(file)
    for batch in batches:
        writer.add(*batch)
    writer.finish(b"manifest", lambda checksum: b"")
    return file.getvalue()


def test_what_was_written_is_read_back():
    reader = BackupReader(io.BytesIO(written()), "it")
    assert (list(reader.batches()), reader.ending.manifest) == (BATCHES, b"manifest")


def test_a_cut_or_a_changed_bit_anywhere_is_refused():
    whole = written()
    for at in range(len(whole)):
        for spoilt in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            with pytest.raises(StartupError):
                BackupReader(io.BytesIO(spoilt), "it")


def test_a_later_version_is_named():
    with pytest.raises(StartupError, match="a backup of version 2"):
        BackupReader(io.BytesIO(written().replace(b"backup 1", b"backup 2")), "it")


def test_a_file_that_is_swapped_after_its_check_is_noticed():
    file = io.BytesIO(written())
    reader = BackupReader(file, "it")
    file.seek(0)
    file.write(written(BATCHES[::-1]))
    with pytest.raises(StartupError, match="changed while it was read"):
        list(reader.batches())
