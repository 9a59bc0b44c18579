"""Log lines on standard error, as text or as JSON. Libraries' lines take the same form."""

import logging
import sys
import threading
import time
import traceback
from collections.abc import Callable, MutableMapping
from typing import Any

from adapters.telemetry.served import Served, current

_Line = MutableMapping[str, Any]


def load_without_rich() -> None:
    """structlog loads Rich wherever it is installed, for tracebacks that are never used here."""
    if "rich" not in sys.modules:
        sys.modules["rich"] = None  # type: ignore[assignment]
        try:
            import structlog  # noqa: F401
        finally:
            del sys.modules["rich"]


def configure_logs(level: str, format_: str = "text") -> None:
    load_without_rich()
    import structlog

    steps: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        _name_the_request,
        # The renderers' own formatters print local variables, and those hold secrets.
        structlog.processors.ExceptionRenderer(_traceback),
    ]
    render: structlog.typing.Processor = (
        structlog.processors.JSONRenderer(default=str)
        if format_ == "json"
        else structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
        )
    )
    structlog.configure(
        processors=[*steps, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        # One write for each line, as the processes of a pool share the stream.
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    libraries = logging.StreamHandler(sys.stderr)
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            render, foreign_pre_chain=[structlog.stdlib.add_logger_name, *steps]
        )
    )
    # The SDKs log whole requests at lower levels.
    logging.basicConfig(level=logging.WARNING, handlers=[libraries])
    if format_ == "json":
        _log_what_python_would_print()


def log_request(served: Served) -> Callable[[], None]:
    import structlog

    started = time.monotonic()

    def end() -> None:
        facts: dict[str, object] = (
            {"route": served.route}
            if served.route
            else {"type": served.type, "fields": list(served.fields), "code": served.code}
        )
        facts |= {"status": served.status, "account": served.account, "user": served.user}
        structlog.get_logger().info(
            "request",
            milliseconds=round((time.monotonic() - started) * 1000, 1),
            **{name: value for name, value in facts.items() if value is not None},
        )

    return end


def _name_the_request(_: object, __: str, line: _Line) -> _Line:
    if served := current():
        line.setdefault("request_id", served.id)
        if served.trace_id:
            line["trace_id"] = served.trace_id
    return line


def _traceback(exc_info: tuple[object, BaseException, object]) -> str:
    """A request's faults are shown without their messages, which may quote what it sent."""
    error: BaseException | None = exc_info[1]
    if current() is None:
        return "".join(traceback.format_exception(error)).rstrip()
    chain: dict[int, str] = {}
    while error is not None and id(error) not in chain:
        frames = "".join(traceback.format_tb(error.__traceback__))
        chain[id(error)] = f"Traceback (most recent call last):\n{frames}{_kind_of(error)}"
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return "\n\nThat led to:\n\n".join(reversed(chain.values()))


def _kind_of(error: BaseException) -> str:
    name = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    number = error.errno if isinstance(error, OSError) else getattr(error, "code", None)
    return f"{name} (code {number})" if isinstance(number, int) else name


def _log_what_python_would_print() -> None:
    def uncaught(error: BaseException | None) -> None:
        logging.getLogger("python").error("uncaught exception", exc_info=error)

    logging.captureWarnings(True)
    sys.excepthook = lambda _, error, __: uncaught(error)
    sys.unraisablehook = lambda failure: uncaught(failure.exc_value)
    threading.excepthook = lambda failure: uncaught(failure.exc_value)
