"""The `fleetgraph` command inside the lab."""

import shlex

from tests.support.components.server import COMMAND, Server


class LabServer(Server):
    """It and its `cli` run on the lab's router, and `url` leads there."""

    def __init__(self, network, directory, env):
        super().__init__(directory, env, command=directory / "fleetgraph-in-lab")
        self._network = network
        inside = shlex.join([*network.command_prefix, str(COMMAND)])
        self.command.write_text(f'#!/bin/sh\nexec {inside} "$@"\n')
        self.command.chmod(0o755)

    async def __aenter__(self):
        self.url = f"http://127.0.0.1:{await self._network.forward('127.0.0.1', self.port)}"
        return await super().__aenter__()
