"""A member's own process: `python -m app.server.workers.main ROLE CHANNEL`."""

import os
import socket
import sys
import threading

from app.server import gc_tuning, logs


def main() -> None:
    gc_tuning.pause()
    threading.Thread(target=_end_with_leader, daemon=True).start()
    logs.load_without_rich()

    from app.server import event_loop, process
    from app.server.workers.messages import Orders
    from app.server.workers.serving import serve

    role, descriptor = sys.argv[1:]
    process.load(role)
    with socket.socket(fileno=int(descriptor)) as channel:
        channel.set_inheritable(False)
        if orders := Orders.receive(channel):
            logs.configure_logs(orders.settings.log_level, orders.settings.log_format)
            event_loop.run(serve(orders, channel))


def _end_with_leader() -> None:
    """Exits without clean-up: a new server may already be starting on the same directory."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
