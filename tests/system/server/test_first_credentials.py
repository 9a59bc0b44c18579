"""Only a person at a terminal is shown the first start's token."""

import os
import re
import sys

import pytest

from app.server.announcement import announcement, worker_announcement
from app.settings.settings import Settings
from tests.support.api.in_process import client_of


@pytest.fixture
def terminal():
    ours, theirs = os.openpty()
    with os.fdopen(ours, "rb"), os.fdopen(theirs, "w") as stream:
        yield stream


async def test_a_terminal_gets_the_token_and_a_link(api, backend, tmp_path, terminal, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", terminal)
        text = await announcement(Settings(data_dir=tmp_path), backend.store, api.token)

    assert f"Bearer {api.token}" in text
    (code,) = re.findall(r"#code=(\S+)", text)
    async with client_of(backend) as browser:
        assert (await browser.post("/auth/session", json={"code": code})).is_success


def test_a_workers_log_gets_the_tokens_file(tmp_path, capsys):
    text = worker_announcement(Settings(data_dir=tmp_path), 8000, "the-secret")
    assert ("the-secret" in text, str(tmp_path / "operator-token") in text) == (False, True)
