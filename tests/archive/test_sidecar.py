import json
from pathlib import Path

import jsonschema
import pytest

from archive import layout
from archive.errors import UnusableObject
from archive.sidecar import Sidecar, json_schema
from tests import needs

OLDEST = Path(__file__).with_name("sidecar_v1.json")  # only the required core; never to be changed


def oldest_sidecar():
    return Sidecar.model_validate_json(OLDEST.read_bytes())


def test_the_published_schema_is_the_models():
    published = json.loads((needs.ROOT / "docs/sidecar.schema.json").read_text())
    assert published == json_schema(), "run: python -m archive.sidecar > docs/sidecar.schema.json"
    jsonschema.Draft202012Validator.check_schema(published)


def test_the_oldest_sidecar_opens_whole():
    assert oldest_sidecar().model_dump(mode="json", exclude_unset=True) == json.loads(OLDEST.read_bytes())


def test_what_the_model_writes_has_the_required_core():
    core = json.loads(needs.shared("design/sidecar.schema.json").read_text())
    jsonschema.validate(json.loads(oldest_sidecar().model_dump_json()), core)


def test_a_later_releases_fields_and_their_assets_pass_through():
    later, asset = json.loads(OLDEST.read_bytes()), layout.assets("a.mp4") + "x/faces/1.png"
    later["shots"][0]["keyframes"][0]["faces"] = [{"crop": asset}]
    sidecar = Sidecar.model_validate(later)
    assert json.loads(sidecar.model_dump_json())["shots"][0]["keyframes"][0]["faces"] == [{"crop": asset}]
    assert sidecar.assets() == {asset}


def test_a_damaged_sidecar_is_named_with_its_fault(folder_site):
    folder_site.archive.annotations.write(layout.sidecar("a.mp4"), OLDEST.read_bytes().replace(b"25/1", b"25"))
    with pytest.raises(UnusableObject, match=r"sidecars/a.mp4.json .*video.frame_rate"):
        folder_site.archive.read_sidecar("a.mp4")
