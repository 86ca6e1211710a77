from shotscribe.jobs.scratch import PREFIX, scratch_folder


def test_abandoned_folders_go_and_those_in_use_stay(tmp_path):
    (tmp_path / f"{PREFIX}killed/deep").mkdir(parents=True)
    (tmp_path / "somebody else's").mkdir()
    with scratch_folder(tmp_path) as first, scratch_folder(tmp_path) as second:
        assert set(tmp_path.iterdir()) == {first, second, tmp_path / "somebody else's"}
    assert list(tmp_path.iterdir()) == [tmp_path / "somebody else's"]
