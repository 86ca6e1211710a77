import os

from archive import layout
from archive.stores import open_store
from worker.discovery.election import Election


def test_the_post_passes_on_by_silence_or_resignation_only(tmp_path):
    first, second = (Election(open_store(str(tmp_path)), lease_s=600) for _ in range(2))
    assert [first.campaign(), second.campaign(), first.campaign()] == [True, False, True]
    os.utime(tmp_path / layout.LISTER, (0, 0))
    assert [second.campaign(), first.campaign()] == [True, False]
    first.resign()
    assert not first.campaign()
    second.resign()
    assert first.campaign()
