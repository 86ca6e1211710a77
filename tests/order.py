"""Runs the slowest files first, so that parallel test processes finish together."""

# Each takes over half a minute, or is a folder of such files.
SLOWEST = (
    "tests/worker/test_faults.py",
    "tests/archive/search/test_opensearch.py",
    "tests/worker/test_end_to_end.py",
    "tests/test_",
    "tests/shotscribe/pipeline/speech/",
    "tests/shotscribe/web/browser/",
    "tests/captioner/test_",
    "tests/worker/",
    "tests/shotscribe/",
)


def pytest_collection_modifyitems(items):
    def place(item):
        return next((place for place, start in enumerate(SLOWEST) if item.nodeid.startswith(start)), len(SLOWEST))

    items.sort(key=place)
