import csv
import io
import json

import openpyxl
import pytest
from iiif_prezi3 import Manifest

from archive.access import Embargoes, hidden_videos
from archive.catalogue import Catalogue
from tests.sidecars import add_video
from tests.sites import Site

SHEET = """Key;Title;Description;Date;Rights;Tape No.
b.mp4;The harbour;<b>Cranes</b>;01/02/1987;cleared;=1+1
later.mp4;Gulls;;1975;restricted;
"""


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path, tmp_path)
    for key in ("a.mp4", "b.mp4"):
        add_video(site.archive, key, ["A dog."], assets=False)
    (tmp_path / "sheet.csv").write_text(SHEET)
    return site


def run_import(shotscribe, site, *flags):
    return shotscribe(site, "catalogue", "import", "sheet.csv", "--date-order", "DMY", *flags)


def test_import_then_search(shotscribe, site):
    def keys(*arguments):
        return [hit["key"] for hit in shotscribe(site, "search", *arguments, "--json").json["hits"]]

    refused = shotscribe(site, "catalogue", "import", "sheet.csv")
    assert (refused.status, refused.out) == (1, "")
    assert "sheet.csv: line 2: '01/02/1987' in the column 'Date' is an ambiguous date" in refused.err
    assert "ambiguous date" in shotscribe(site, "catalogue", "import", "sheet.csv", "--json").json["error"]
    dry = run_import(shotscribe, site, "--dry-run")
    assert "    Date: 1987-02-01\n" in dry.out
    assert dry.out.endswith("line 3: later.mp4\nWould import 2 rows: 2 records added, 0 updated, 0 unchanged.\n")
    assert keys("harbour") == []

    report = run_import(shotscribe, site, "--json").json
    assert (report["added"], report["unmatched"]) == (2, [{"place": "line 3", "key": "later.mp4"}])
    assert keys("harbour") == keys("--where", "date>=1980") == keys("dog", "--where", "RIGHTS=Cleared") == ["b.mp4"]
    assert keys("--where", "rights=restricted") == []
    add_video(site.archive, "later.mp4", ["A cat."], assets=False)
    assert keys("--where", "rights=restricted") == keys("gull") == ["later.mp4"]
    unknown = shotscribe(site, "search", "--where", "right=cleared")
    assert (unknown.status, "'right' is no field" in unknown.err, "Rights" in unknown.err) == (2, True, True)


def test_fields_travel_into_exports(shotscribe, site):
    def export(name, *keys):
        assert shotscribe(site, "export", name, *keys, "--out", "out").status == 0
        return (site.folder / "out").read_text("utf-8-sig")

    run_import(shotscribe, site)
    without, row = csv.DictReader(io.StringIO(export("csv", "--all")))
    assert (without["catalogue_rights"], row["catalogue_rights"], row["catalogue_tape_no"]) == ("", "cleared", "'=1+1")
    document = json.loads(export("bulk", "b.mp4").splitlines()[1])
    assert (document["title"], document["catalogue"]["date"]) == ("The harbour", ["1987-02-01"])
    timeline = json.loads(export("otio", "b.mp4"))
    clip = timeline["tracks"]["children"][0]["children"][0]
    assert (timeline["name"], clip["metadata"]["shotscribe"]["catalogue"]) == ("The harbour", document["catalogue"])

    manifest, rights = (
        json.loads(export("iiif", "b.mp4")),
        {"label": {"none": ["Rights"]}, "value": {"none": ["cleared"]}},
    )
    Manifest(**manifest)
    assert (manifest["label"], manifest["summary"]) == ({"none": ["The harbour"]}, {"none": ["<b>Cranes</b> "]})
    assert rights in manifest["metadata"]
    both = json.loads(export("iiif", "--all"))
    assert ([rights in canvas["metadata"] for canvas in both["items"]], "metadata" in both) == ([False, True], False)


@pytest.mark.parametrize("name", ["again.csv", "again.xlsx"])
def test_a_spreadsheets_error_leaves_its_field_as_it_was(shotscribe, site, name):
    rows = [["key", "Rights", "Title"], ["b.mp4", "#N/A", ""], ["#REF!", "cleared", ""]]
    (site.folder / "again.csv").write_text("\n".join(map(",".join, rows)))
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    assert workbook.active["B2"].data_type == "e"
    workbook.save(site.folder / "again.xlsx")
    run_import(shotscribe, site)
    report = shotscribe(site, "catalogue", "import", name, "--json").json
    record = Catalogue(site.archive.annotations).read("b.mp4")
    assert (record["Rights"], "Title" in record, len(report["skipped"])) == (["cleared"], False, 1)
    assert "2 has an error such as #N/A in the column 'Rights'" in report["warnings"][0]


def test_an_import_says_which_videos_it_takes_out_of_an_embargo(shotscribe, site):
    sheet = site.folder / "sheet.csv"
    sheet.write_text("key,rights\na.mp4,restricted\nb.mp4,restricted\nlater.mp4,restricted")
    run_import(shotscribe, site)
    for where in ("rights=restricted", "rights=unknown"):
        Embargoes(site.archive).add_where([where])
    sheet.write_text("key,rights\na.mp4,unknown\nb.mp4,\nlater.mp4,cleared")
    assert "this takes b.mp4 out of an embargo" in run_import(shotscribe, site, "--dry-run").err
    assert run_import(shotscribe, site, "--json").json["released"] == ["b.mp4"]
    assert hidden_videos(site.archive).keys == {"a.mp4"}
