import json
import urllib.request

import pytest

from tests.archive.exports.special_characters import KEY, TEXT
from tests.archive.search.test_opensearch import node  # noqa: F401
from tests.sidecars import edit


@pytest.mark.soak
def test_opensearch_loads_the_file_as_it_is_and_again_without_doubles(node, archive, exported):  # noqa: F811
    edit(archive, "bare.mp4", 0, tags=["1969-07-20"])
    node.client.indices.create(index="shots", body={"mappings": {"date_detection": False}})
    data, headers = exported("bulk", "bare.mp4", KEY), {"Content-Type": "application/x-ndjson"}
    for _ in range(2):
        with urllib.request.urlopen(urllib.request.Request(f"{node.url}/shots/_bulk?refresh", data, headers)) as answer:
            assert json.load(answer)["errors"] is False
    (hit,) = node.client.search(index="shots", body={"query": {"match": {"caption": "tom"}}})["hits"]["hits"]
    assert (hit["_source"]["key"], hit["_source"]["caption"]) == (KEY, TEXT)
    assert node.client.count(index="shots")["count"] == 5
