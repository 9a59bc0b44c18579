import asyncio
import socket
import threading

from app.server import event_loop


def test_names_that_hang_delay_no_other_name(monkeypatch):
    over, found = threading.Event(), []

    def look_up(host, port, **hints):
        if host != "127.0.1.1":
            over.wait()
        return [(host, port, hints)]

    async def main():
        loop = asyncio.get_running_loop()
        # Numeric, so that nothing would be asked of a name server if this stand-in were not used.
        hung = asyncio.gather(*(loop.getaddrinfo(f"127.0.0.{n}", 443) for n in range(100)))
        try:
            await asyncio.sleep(0)
            healthy = loop.getaddrinfo("127.0.1.1", 443, family=socket.AF_INET)
            found.extend(await asyncio.wait_for(healthy, 60))
        finally:
            over.set()
            await hung

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    # On a thread, so that the tests' own loop stays the current one.
    runner = threading.Thread(target=event_loop.run, args=[main()])
    runner.start()
    runner.join()
    assert found == [("127.0.1.1", 443, {"family": socket.AF_INET})]
