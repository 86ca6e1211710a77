"""Connects to PostgreSQL, and turns its errors into messages that show no password."""

import re
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from archive.errors import InvalidInput, StoreError
from archive.search.backend import IndexLost

DEFAULT_SCHEMA = "shotscribe"
MAX_CONNECTIONS = 16
DEFAULT_OPTIONS = {"connect_timeout": "10", "keepalives_idle": "60", "fallback_application_name": "shotscribe"}

Connection = psycopg.Connection[tuple[Any, ...]]


@dataclass(frozen=True)
class Address:
    """A parsed PostgreSQL URL. Its string form has no password."""

    database: str  # its URL, without user or options
    schema: str
    conninfo: str = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "Address":
        """Parse one of libpq's URLs, which may also have the option `schema`, or raise `InvalidInput`.

        The password is taken out first, so it may hold any character and no error message can quote a part of it.
        """
        login, _, location = url.partition("://")[2].rpartition("@")
        user, _, password = map(unquote, login.partition(":"))
        place, _, query = location.partition("?")
        pairs = [pair for pair in query.split("&") if pair]
        schema = dict(pair.partition("=")[::2] for pair in pairs).get("schema", DEFAULT_SCHEMA)
        with suppress(psycopg.ProgrammingError, UnicodeError):
            others = "&".join(pair for pair in pairs if not pair.startswith("schema="))
            options = conninfo_to_dict(f"postgresql://{place}?{others}")
            options |= {name: value for name, value in (("user", user), ("password", password)) if value}
            if (
                re.fullmatch(r"[a-z_][a-z0-9_-]{0,62}", schema)
                and re.fullmatch(r"[0-9,]*", str(options.get("port", "")))
                and not re.search(r"[?&](user|password|sslpassword)=", login)  # the @ was that option's
                and not re.search(r"[&=]", place)  # these are options, and one may be the password
            ):
                conninfo = make_conninfo("", **{**DEFAULT_OPTIONS, **options, "client_encoding": "UTF8"})
                return cls(f"postgresql://{place}", schema, conninfo)
        raise InvalidInput(
            "give PostgreSQL's address as postgresql://[user:password@]host[:port]/database[?schema=lower_case_name], "
            "with any of libpq's options after it, and %40 for an @ in those"
        )

    def __str__(self) -> str:
        return f"{self.database}?schema={self.schema}"


class Server:
    """Lends connections to threads, and keeps them for the next use."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self._idle: list[Connection] = []
        self._permits = threading.BoundedSemaphore(MAX_CONNECTIONS)
        weakref.finalize(self, _close_all, self._idle)

    @contextmanager
    def transaction(self, *, writing: bool = False) -> Iterator[Connection]:
        """Yield a connection in a transaction. One that only reads sees the index as it was at one moment."""
        with self._permits, self._translate_errors():
            connection = self._begin("READ COMMITTED" if writing else "REPEATABLE READ READ ONLY")
            try:
                yield connection
                connection.commit()
            except BaseException:
                connection.close()
                raise
            self._idle.append(connection)

    @contextmanager
    def session(self) -> Iterator[Connection]:
        """Yield a connection of its own, for statements that can't run in a transaction."""
        with self._translate_errors(), self._connect() as connection:
            yield connection

    def _begin(self, isolation: str) -> Connection:
        statement = f"BEGIN ISOLATION LEVEL {isolation}"
        with suppress(IndexError):
            while connection := self._idle.pop():
                try:
                    return connection.execute(statement).connection
                except psycopg.Error:  # the server has restarted, or has ended the idle session
                    connection.close()
        return self._connect().execute(statement).connection

    def _connect(self) -> Connection:
        try:
            # A prepared statement would be planned without its words, whose frequencies decide the best plan.
            return psycopg.connect(self.address.conninfo, autocommit=True, prepare_threshold=None)
        except psycopg.Error as error:
            raise StoreError(f"can't connect to PostgreSQL at {self.address}: {reason(error)}") from error

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (psycopg.errors.UndefinedTable, psycopg.errors.InvalidSchemaName) as error:
            raise IndexLost(f"{self.address} was dropped while in use: run `shotscribe index`") from error
        except psycopg.Error as error:
            raise StoreError(f"PostgreSQL at {self.address} failed: {reason(error)}") from error


def reason(error: psycopg.Error) -> str:
    """Return an error's first line. The others may quote a row."""
    return str(error).partition("\n")[0][:500]


def _close_all(connections: list[Connection]) -> None:
    for connection in connections:
        connection.close()
