from archive.changes import record_change
from archive.webhooks import Receiver, send_changes
from shotscribe.doctor import run_checks
from tests.inline import settings_of
from tests.receiver import SECRET, receiving


def test_doctor_checks_the_settings_and_the_last_delivery(folder_site):
    def check(**settings):
        return next(each for each in run_checks(settings_of(folder_site, **settings)) if each.name == "webhooks")

    record_change(folder_site.archive, "annotated", "a.mp4")
    with receiving() as receiver:
        assert "SHOTSCRIBE_WEBHOOK_URL is not" in check(webhook_secret=SECRET).detail
        assert "SHOTSCRIBE_WEBHOOK_SECRET must be" in check(webhook_url=receiver.url).detail
        healthy = check(webhook_url=receiver.url, webhook_secret=SECRET)
        assert (healthy.ok, healthy.detail.endswith("still to send: 1"), receiver.requests) == (True, True, [])
        receiver.statuses = [404]
        send_changes(folder_site.archive, Receiver(receiver.url, SECRET))
        failing = check(webhook_url=receiver.url, webhook_secret=SECRET)
        assert (failing.ok, "it answered 404" in failing.detail) == (False, True)
