"""Structured logs on standard error: one JSON object a line, or a line for people when a terminal is reading."""

import json
import logging
import sys
from datetime import UTC, datetime

OUR_PACKAGES = ("archive", "captioner", "ingest", "shotscribe", "worker")
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "data"}


def configure_logging(log_format: str, level: int, *, library_level: int = logging.WARNING, file: str = "") -> None:
    handler = logging.FileHandler(file, encoding="utf-8") if file else logging.StreamHandler(sys.stderr)
    for_people = log_format == "text" or (log_format == "auto" and not file and sys.stderr.isatty())
    handler.setFormatter(_TextFormatter() if for_people else _JsonFormatter())
    logging.basicConfig(level=max(level, library_level), handlers=[handler], force=True)
    for name in OUR_PACKAGES:
        logging.getLogger(name).setLevel(level)


def _extra_fields(record: logging.LogRecord) -> dict[str, object]:
    """Return the fields that were passed as `extra`."""
    return {name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS}


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "event": record.getMessage(),
            **_extra_fields(record),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        facts = "".join(f" {name}={value!r}" for name, value in _extra_fields(record).items())
        return f"{self.formatTime(record, '%H:%M:%S')} {record.levelname:<7} {record.getMessage()}{facts}"
