"""Logs as JSON lines on standard error. They hold ids and counts, never keys or data."""

import json
import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_logger = logging.getLogger("unbraid")


class Unexpected(Exception):
    """An exception's type and place. Its message is left behind, since it may quote the data."""

    @classmethod
    def of(cls, error: BaseException) -> "Unexpected":
        if isinstance(error, Unexpected):
            return error
        frames = traceback.extract_tb(error.__traceback__)
        return cls(type(error).__name__, [f"{at.filename}:{at.lineno} {at.name}" for at in frames])


def log(event: str, level: int = logging.INFO, **fields: object) -> None:
    _logger.log(level, event, extra={"fields": fields})


def log_error(event: str, error: BaseException, **fields: object) -> None:
    _logger.error(event, exc_info=error, extra={"fields": fields})


def configure_logs(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    _logger.setLevel(level.upper())


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            "logger": record.name,
            "pid": record.process,
            "request_id": request_id.get(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            entry["error"], entry["traceback"] = Unexpected.of(error).args
        return json.dumps({name: value for name, value in entry.items() if value is not None})
