"""What the signals that end a server do."""

import asyncio
import signal
from collections.abc import Callable


class StopSignals:
    """Until `on_stop` is set, a signal cancels the task that made this."""

    def __init__(self) -> None:
        task = asyncio.current_task()
        assert task
        self._task, self._has_come = task, False
        self.on_stop: Callable[[bool], None] | None = None
        """Is told whether to hurry, which a second signal asks for."""
        under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
        for number in (signal.SIGINT, signal.SIGTERM, *(() if under_nohup else (signal.SIGHUP,))):
            asyncio.get_running_loop().add_signal_handler(number, self._receive)

    def _receive(self) -> None:
        is_repeated, self._has_come = self._has_come, True
        if self.on_stop:
            self.on_stop(is_repeated)
        elif not is_repeated:
            self._task.cancel()
