"""The thread in which a worker or a web server sends webhooks, apart from all other work."""

import logging
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from archive.errors import ArchiveError, InvalidInput
from archive.library import Archive
from shotscribe.errors import SettingsError
from shotscribe.settings import Settings

if TYPE_CHECKING:
    from archive.webhooks import Receiver

BUSY_PAUSE_S = 1.0
PAUSE_PER_IDLE_SECOND = 0.25  # up to the scan interval, as S3 charges for each look

logger = logging.getLogger(__name__)


def configured_receiver(settings: Settings) -> "Receiver | None":
    """Return the receiver that the settings name, if any. Raises `SettingsError`."""
    if not settings.webhook_url:
        return None
    from archive.webhooks import Receiver  # its HTTP client is slow to import

    try:
        return Receiver(settings.webhook_url, secret.get_secret_value() if (secret := settings.webhook_secret) else "")
    except InvalidInput as error:
        raise SettingsError(str(error)) from error


class WebhookSender:
    """Sends the change feed in the background, if the settings name a receiver. Raises `SettingsError`."""

    def __init__(self, archive: Archive, settings: Settings, is_wanted: Callable[[], bool] = lambda: True) -> None:
        """Nothing is read or sent while `is_wanted` is false, so that a whole fleet needn't watch the feed."""
        self._archive, self._is_wanted = archive, is_wanted
        self._receiver = configured_receiver(settings)
        self._longest_pause_s = settings.scan_interval_s
        self._stopping = threading.Event()

    def start(self) -> None:
        if self._receiver:
            threading.Thread(target=self._run, args=[self._receiver], name="webhooks", daemon=True).start()

    def stop(self) -> None:
        """End the thread after the request in progress, without waiting for that."""
        self._stopping.set()

    def _run(self, receiver: "Receiver") -> None:
        from archive.webhooks import send_changes

        pause_s, busy_at = 0.0, time.monotonic()
        while not self._stopping.wait(pause_s):
            try:
                if not self._is_wanted() or send_changes(self._archive, receiver, self._stopping.is_set):
                    busy_at = time.monotonic()
            except Exception as error:  # the next round may succeed, so nothing ends the thread
                unforeseen = not isinstance(error, ArchiveError)
                logger.warning("can't send webhooks", extra={"reason": str(error)}, exc_info=unforeseen)
            idle_pause_s = PAUSE_PER_IDLE_SECOND * (time.monotonic() - busy_at)
            pause_s = min(max(BUSY_PAUSE_S, idle_pause_s), self._longest_pause_s)
