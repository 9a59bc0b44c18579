"""A member serves the connections that its leader passes to it."""

import asyncio
import socket
from contextlib import suppress

from app.http.server import HttpServer
from app.server.event_loop import StopSignals
from app.server.monitoring import monitored
from app.server.process import prepared_server
from app.server.workers.messages import CONNECTION, HURRY, PING, TAKEN, Orders, StartupResult
from entities.errors import ApiError, NewerFormat, StartupError


async def serve(orders: Orders, channel: socket.socket) -> None:
    signals, loop = StopSignals(), asyncio.get_running_loop()
    try:
        with monitored(orders.settings) as metrics_port:
            async with prepared_server(orders.settings, orders.database, orders.slot) as server:
                port = orders.port_to_announce
                announcement = await server.announce(port) if port else ""
                channel.sendall(StartupResult(announcement, metrics_port=metrics_port).encoded())
                intake = _ConnectionReceiver(channel, server.http)
                # Only the leader can ask for a quick stop: systemd signals the members too.
                signals.on_stop = lambda _: intake.stop()
                loop.add_reader(channel, intake.receive)
                await server.run([])
    except (ApiError, StartupError) as error:
        is_outdated = isinstance(error, NewerFormat)
        if not signals.on_stop:
            channel.sendall(StartupResult(failure=str(error), is_outdated=is_outdated).encoded())
        elif not is_outdated:  # Otherwise its replacement tells the leader.
            raise
    except asyncio.CancelledError:
        pass
    finally:
        loop.remove_reader(channel)


class _ConnectionReceiver:
    def __init__(self, channel: socket.socket, http: HttpServer) -> None:
        self._channel, self._http = channel, http
        channel.setblocking(False)

    def stop(self) -> None:
        self._http.stop(hurry=False)
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)

    def receive(self) -> None:
        with suppress(BlockingIOError, ConnectionError):
            message, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
            if message == HURRY:
                self._http.stop(hurry=True)
            elif message == PING:
                self._channel.send(PING)
            elif message == CONNECTION:
                self._take([socket.socket(fileno=each) for each in descriptors])

    def _take(self, connections: list[socket.socket]) -> None:
        """There is none if this process is out of descriptors, and the client is then cut off."""
        if self._http.should_exit:
            # The leader passes its copy of the connection to another member.
            for connection in connections:
                connection.close()
            return
        self._channel.send(TAKEN)
        for connection in connections:
            connection.set_inheritable(False)
            self._http.adopt(connection)
