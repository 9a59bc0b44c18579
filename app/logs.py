"""Log lines on standard error."""

import logging
import sys


def load_without_rich() -> None:
    """structlog loads Rich wherever it is installed, for tracebacks that are never used here."""
    if "rich" not in sys.modules:
        sys.modules["rich"] = None  # type: ignore[assignment]
        try:
            import structlog  # noqa: F401
        finally:
            del sys.modules["rich"]


def configure_logs(level: str) -> None:
    load_without_rich()
    import structlog

    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            # The default formatter prints local variables, and those hold secrets.
            structlog.dev.ConsoleRenderer(
                colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
            ),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
    # The SDKs log whole requests at lower levels.
    logging.basicConfig(level=logging.WARNING, stream=sys.stderr)
