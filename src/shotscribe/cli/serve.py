"""`shotscribe serve`."""

import errno
import gc
import socket
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Option

from shotscribe.cli import flags
from shotscribe.cli.terminal import note
from shotscribe.errors import SettingsError
from shotscribe.searching import IndexedArchive
from shotscribe.settings import Settings, load_settings

if TYPE_CHECKING:
    from shotscribe.web.state import ServerState

MIN_TOKEN_CHARACTERS = 16
SHUTDOWN_TIMEOUT_S = 2  # a paused player holds its connection open for ever


def serve(
    port: Annotated[int, Option(min=0, max=65535, metavar="P", help="0 takes any free port.")] = 8000,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback needs a token or OIDC.")] = "127.0.0.1",
    uploads: Annotated[bool | None, Option("--uploads/--no-uploads", help="Let people add videos.")] = None,
    upload_limit_gb: Annotated[float, Option(min=0, max=5000, metavar="GB", help="The largest upload.")] = 20,
    playback_cache_gb: Annotated[float, Option(min=0, max=1e6, metavar="GB", help="Room for playback copies.")] = 20,
    index_url: flags.IndexUrl = None,
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
) -> None:
    """Run the web interface and the JSON API."""
    import uvicorn

    from shotscribe.web.app import create_app
    from shotscribe.web.state import GB, Limits, ServerState

    settings = load_settings(videos=videos, annotations=annotations, uploads=uploads, index_url=index_url)
    _check_token(settings, host)
    limits = Limits(upload_bytes=round(upload_limit_gb * GB), playback_cache_bytes=round(playback_cache_gb * GB))
    server = ServerState(IndexedArchive(settings, many_queries=True), limits)
    app = create_app(server)
    config = uvicorn.Config(
        app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_S
    )
    with _listen(host, port) as listener, suppress(KeyboardInterrupt):
        shown = f"[{host}]" if ":" in host else host
        note(f"Serving {settings.annotations_root} at http://{shown}:{listener.getsockname()[1]}/ (Ctrl-C stops it)")
        threading.Thread(target=_warm_up, args=[server], daemon=True).start()
        uvicorn.Server(config).run([listener])


def _warm_up(server: "ServerState") -> None:
    server.warm_up()
    gc.collect()
    gc.freeze()  # or parsing a long video's sidecar has the cycle collector go through all of torch again and again


def _check_token(settings: Settings, host: str) -> None:
    """Refuse to listen beyond loopback without a long enough token, or an OpenID provider in its place."""
    from shotscribe.web.security import is_loopback

    token = settings.token.get_secret_value() if settings.token else ""
    is_protected = len(token) >= MIN_TOKEN_CHARACTERS if token else bool(settings.oidc_issuer)
    if not (is_loopback(host) or is_protected):
        raise SettingsError(
            f"other machines can reach {host!r}, so set SHOTSCRIBE_TOKEN to a secret of {MIN_TOKEN_CHARACTERS} or more "
            "characters, such as one from: openssl rand -hex 16. Or leave it unset, and set SHOTSCRIBE_OIDC_ISSUER"
        )


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = "it is in use, so choose another --port" if error.errno == errno.EADDRINUSE else error.strerror
        raise OSError(f"can't listen on port {port} of {host}: {cause}") from error
    # Or each body waits 40 ms for its headers to be acknowledged. asyncio sets this only on sockets that it made.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
