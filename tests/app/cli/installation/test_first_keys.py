import stat

import pytest

from adapters.keys.file import KeyFile
from app.cli.main import main


def create(target):
    with pytest.raises(SystemExit) as ended:
        main(["keys", "create", str(target)])
    return ended.value.code


def test_each_ring_is_new_and_private(tmp_path, capsys):
    saved, piped = tmp_path / "saved", tmp_path / "piped"
    assert create(saved) == 0
    assert capsys.readouterr().out == ""
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600

    assert create("-") == 0
    piped.write_text(capsys.readouterr().out)
    assert len({*KeyFile.read(saved).keys.values(), *KeyFile.read(piped).keys.values()}) == 2


def test_it_replaces_no_file_and_makes_no_folder(tmp_path, capsys):
    (taken := tmp_path / "taken").write_text("precious")
    assert create(taken) == 1
    assert "exists. Choose another file" in capsys.readouterr().err
    assert taken.read_text() == "precious"

    assert create(tmp_path / "missing/ring") == 1
    assert "Cannot write the key ring" in capsys.readouterr().err
