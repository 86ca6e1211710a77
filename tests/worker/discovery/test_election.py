import os

from archive import layout
from archive.stores import open_store
from worker.discovery.election import Election


def test_the_listers_lease_passes_on_only_when_it_expires_or_is_released(tmp_path):
    first, second = (Election(open_store(str(tmp_path)), lease_s=600) for _ in range(2))
    assert [first.try_to_lead(), second.try_to_lead(), first.try_to_lead()] == [True, False, True]
    os.utime(tmp_path / layout.LISTER, (0, 0))
    assert [second.try_to_lead(), first.try_to_lead()] == [True, False]
    first.resign()
    assert not first.try_to_lead()
    second.resign()
    assert first.try_to_lead()
