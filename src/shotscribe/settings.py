"""Every setting, as docs/reference.md describes it."""

import difflib
import logging
import os
import re
import tempfile
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from archive.library import Archive
from archive.paths import expand_home
from archive.stores import S3_SCHEME, split_s3
from captioner import env_file
from captioner.errors import InputError
from ingest.options import IngestOptions
from shotscribe.errors import SettingsError

PREFIX = "SHOTSCRIBE_"
DEFAULT_VIDEOS = "./videos"

CommaList = Annotated[tuple[str, ...], NoDecode]
Location = str | os.PathLike[str]  # a path, or an s3:// address

logger = logging.getLogger(__name__)


class Settings(BaseSettings):
    """The values of the SHOTSCRIBE_* variables, checked and parsed."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, str_strip_whitespace=True, allow_inf_nan=False, frozen=True
    )

    videos: str = Field(default=DEFAULT_VIDEOS, min_length=1)
    annotations: str = ""  # see `annotations_root`
    extra_extensions: CommaList = ()

    stages: CommaList = ("shots", "captions", "concepts", "scenes")  # the registry checks the names
    detector: str = IngestOptions().detector
    model: str = "default"
    vocabulary: str = ""  # a file of labels to look for, in place of the built-in concepts
    device: str = "auto"
    every_frame: bool = False
    hwaccel: str = ""
    speech_model: str = "small"
    speech_language: str = ""

    scan_interval_s: float = Field(default=10, gt=0)
    settle_s: float = Field(default=5, ge=0)
    lease_s: float = Field(default=30, ge=1)  # S3's clock counts whole seconds
    max_tries: int = Field(default=3, ge=1)
    hang_s: float = Field(default=300, gt=0)
    scratch: Path = Field(default_factory=lambda: Path(tempfile.gettempdir()))
    events_queue_url: str = ""

    cache: Path = Field(default_factory=lambda: Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "shotscribe"))
    index_url: str = Field(default="", repr=False)  # it may hold a password
    opensearch_url: str = Field(default="", repr=False)  # the first release's name for it, which only sets its default
    token: SecretStr | None = None
    uploads: bool = False
    oidc_issuer: str = ""
    oidc_client_id: str = ""
    oidc_client_secret: SecretStr | None = None
    webhook_url: str = ""
    webhook_secret: SecretStr | None = None

    log_format: Literal["auto", "json", "text"] = "auto"
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = Field(default=None, ge=1, le=65535)

    @property
    def annotations_root(self) -> str:
        if self.annotations:
            return self.annotations
        in_bucket = self.videos.startswith(S3_SCHEME)
        return f"{S3_SCHEME}{split_s3(self.videos)[0]}/annotations" if in_bucket else "./annotations"

    def selects_stage(self, name: str) -> bool:
        return name in self.stages or "all" in self.stages

    def open_archive(self) -> Archive:
        return Archive.open(self.videos, self.annotations_root, self.extra_extensions)

    @model_validator(mode="before")
    @classmethod
    def _accept_earlier_names(cls, values: dict[str, object]) -> dict[str, object]:
        return {"index_url": values.get("opensearch_url", ""), **values}

    @field_validator("videos", "annotations")
    @classmethod
    def _folder_or_bucket(cls, location: str) -> str:
        scheme, is_url, rest = location.partition("://")
        if is_url and (scheme.lower() != "s3" or not rest.partition("/")[0]):
            raise ValueError("give a folder or s3://bucket/prefix; a server's address goes in AWS_ENDPOINT_URL")
        return S3_SCHEME + rest if is_url else location

    @field_validator("cache")
    @classmethod
    def _expand_home(cls, folder: Path) -> Path:
        return expand_home(str(folder))

    @field_validator("stages", "extra_extensions", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        if isinstance(value, str):
            return [word.lstrip(".") for word in value.lower().replace(",", " ").split()]
        return value

    @field_validator("detector")
    @classmethod
    def _known_detector(cls, name: str) -> str:
        return IngestOptions(detector=name).detector

    @field_validator("device")
    @classmethod
    def _known_device(cls, name: str) -> str:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name.lower()):
            raise ValueError("give auto, cpu, mps, cuda or cuda:N")
        return name.lower()

    @field_validator("oidc_issuer")
    @classmethod
    def _secure_issuer(cls, url: str) -> str:
        if url and not re.fullmatch(
            r"(https://[^\s/?#]+|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?)(/[^\s?#]*)?", url
        ):
            raise ValueError("give the provider's https:// address; http:// is only for one on this machine")
        return url.removesuffix("/.well-known/openid-configuration")

    @model_validator(mode="after")
    def _provider_is_whole(self) -> Self:
        if bool(self.oidc_issuer) != bool(self.oidc_client_id):
            raise ValueError(f"sign-in by OpenID Connect needs both {PREFIX}OIDC_ISSUER and {PREFIX}OIDC_CLIENT_ID")
        return self

    @model_validator(mode="after")
    def _roots_differ(self) -> Self:
        if _canonical(self.videos) == _canonical(self.annotations_root):
            raise ValueError(f"{PREFIX}VIDEOS and {PREFIX}ANNOTATIONS are both {self.videos}; they must differ")
        return self


def load_env_file() -> None:
    """Put `.env` into the environment, where boto3 and Celery see it too. What is set already wins."""
    try:
        env_file.load_env_file()
    except InputError as error:
        raise SettingsError(str(error)) from error


def load_settings(**flags: Any) -> Settings:
    """Read the settings from `.env` and the environment, overridden by each flag that isn't None."""
    load_env_file()
    for name in os.environ:
        if name.upper().startswith(PREFIX):
            _warn_if_unknown(name)
    given = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in flags.items()
        if value is not None
    }
    try:
        return Settings(**given)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            message = problem["msg"].removeprefix("Value error, ")
            if problem["loc"]:
                field = str(problem["loc"][0])
                name = "--" + field.replace("_", "-") if field in given else PREFIX + field.upper()
                message = f"{name} is {problem['input']!r}: {message}"
            problems.append(message)
        raise SettingsError("\n".join(problems)) from error


@cache  # once a process is enough
def _warn_if_unknown(variable: str) -> None:
    field = variable.lower().removeprefix(PREFIX.lower())
    if field not in Settings.model_fields:
        (nearest,) = difflib.get_close_matches(field, Settings.model_fields, n=1, cutoff=0)
        logger.warning(f"{variable} is not a setting, and is ignored; the nearest is {PREFIX}{nearest.upper()}")


def _canonical(location: str) -> str:
    return location.rstrip("/") if location.startswith(S3_SCHEME) else str(expand_home(location).resolve())
