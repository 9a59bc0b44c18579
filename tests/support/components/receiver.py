"""The program that receives a snapshot on a machine, run as a process on loopback."""

import sys
from contextlib import asynccontextmanager

from adapters.bootstrap.receiver import receiver_identity, receiver_program
from tests.support.lab.processes import Daemon


@asynccontextmanager
async def receiving(directory, pki, address, port, *outdated):
    """Yields its process. The snapshot becomes `directory / "snapshot.db"`."""
    identity, program = directory / "receiver.pem", directory / "receive.py"
    identity.write_text(receiver_identity(pki))
    program.write_text(receiver_program())
    arguments = (identity, address, port, directory / "snapshot.db", *outdated)
    daemon = Daemon(directory / "receiver.log", sys.executable, "-IS", program, *arguments)
    try:
        yield daemon.process
    finally:
        await daemon.kill()
