import zipfile
from datetime import date, datetime, timedelta

import openpyxl
import pytest

from archive.catalogue import files
from archive.catalogue.files import read_table
from archive.errors import InvalidInput

CLEAN = 'key,Title,Tape\na.mp4,"Café Müller; day, night",007\nb.mp4,,8\n'
ROWS = [(["a.mp4"], {"Title": ["Café Müller; day, night"], "Tape": ["007"]}), (["b.mp4"], {"Tape": ["8"]})]

PBCORE = """
<?xml version="1.0" encoding="ISO-8859-1"?>
<p:pbcoreCollection xmlns:p="http://www.pbcore.org/PBCore/PBCoreNamespace.html">
  <p:pbcoreDescriptionDocument>
    <p:pbcoreAssetDate dateType="Broadcast">1987-05</p:pbcoreAssetDate>
    <p:pbcoreIdentifier source="Barcode">123</p:pbcoreIdentifier>
    <p:pbcoreTitle titleType="Series">Café
      Müller</p:pbcoreTitle>
    <p:pbcoreSubject source="LCSH">Ships</p:pbcoreSubject><p:pbcoreSubject>Cranes</p:pbcoreSubject>
    <p:pbcoreCreator><p:creator>Zoë</p:creator><p:creatorRole>Producer</p:creatorRole></p:pbcoreCreator>
    <p:pbcoreRightsSummary><p:rightsSummary>cleared</p:rightsSummary></p:pbcoreRightsSummary>
    <p:pbcoreInstantiation>
      <p:instantiationIdentifier>a.mp4</p:instantiationIdentifier>
      <p:instantiationEssenceTrack><p:essenceTrackType>Video</p:essenceTrackType></p:instantiationEssenceTrack>
    </p:pbcoreInstantiation>
    <p:pbcorePart><p:pbcoreTitle>The launch</p:pbcoreTitle></p:pbcorePart>
    <p:pbcoreExtension><p:extensionWrap>
      <p:extensionElement>Vault</p:extensionElement><p:extensionValue>B</p:extensionValue>
    </p:extensionWrap></p:pbcoreExtension>
  </p:pbcoreDescriptionDocument>
  <p:pbcoreDescriptionDocument>
    <p:pbcoreIdentifier source="Barcode">456</p:pbcoreIdentifier><p:pbcoreIdentifier source="Key">b</p:pbcoreIdentifier>
  </p:pbcoreDescriptionDocument>
</p:pbcoreCollection>"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "catalogue"


def rows(path, data=None, *arguments, **options):
    if data is not None:
        path.write_bytes(data.encode() if isinstance(data, str) else data)
    return [(row.keys, row.fields) for row in read_table(path, *arguments, **options).rows]


@pytest.mark.parametrize(
    "data",
    [
        *(CLEAN.replace("\n", "\r\n").encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")),
        CLEAN.replace("\n", "\r").encode("mac-roman"),
        'sep=;\nThe catalogue, 1987;;\n\n KEY ;Title;Tape;\na.mp4 ;"Café Müller; day, night";="007";\n;;;\nb.mp4;;8',
        "Title\tKey\tTape\nCafé Müller; day, night\ta.mp4\t007\nTitle\tKey\tTape\n\tb.mp4\t8\n",
    ],
    ids=range(6),
)
def test_csv_as_it_is_saved(path, data):
    assert rows(path, data) == ROWS


def test_a_detected_code_page_is_named_and_can_be_overruled(path):
    assert rows(path, "key;Title\na;Парад в Москве".encode("cp1251")) == [(["a"], {"Title": ["Парад в Москве"]})]
    assert "read as Windows-1251. If 'Парад' is wrong" in read_table(path).warnings[0]
    assert rows(path, encoding="cp1252")[0][1]["Title"][0].startswith("Ïàðàä")
    for wrong in ("utf-8", "nonsense", "hex"):
        with pytest.raises(InvalidInput, match=f"can't be read as {wrong}"):
            read_table(path, encoding=wrong)


def test_repeated_columns_hold_several_values_and_a_chosen_column_is_a_field(path):
    found = rows(path, "Tape,Subject,subject,\nT1,Ships,Cranes,stray", "tape")
    assert found == [(["T1"], {"Tape": ["T1"], "Subject": ["Ships", "Cranes"]})]
    assert read_table(path, "tape").warnings == ["line 2: column 4 has no heading, so it is left out"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "it is empty"),
        ("File;Title\na;b", "column called 'key' .* 'File', 'Title'. To join by another, give --key-column"),
        ("key,title\na,Ships, cranes", "line 2 has more cells than there are headings"),
        ('key,title\na,"Ships\nb,Cranes', "line 2: a quotation mark is left open"),
        ("key,title\na," + "x" * 100_001, "line 2: a row may have 100,000 characters"),
        ("key," + ",".join(map(str, range(501))), "may have 500 columns"),
        (b"PK\x03\x04 cut short", "can't be opened as a workbook"),
        (b"\xd0\xcf\x11\xe0 cut short", "can't be opened as a workbook"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not CSV, a workbook or PBCore"),
        ("<html><table/></html>", "holds no pbcoreDescriptionDocument"),
        ("<a>Ships & cranes</a>", "isn't well-formed XML .* line 1"),
        ('<!DOCTYPE a [<!ENTITY e SYSTEM "catalogue">]><a>&e;</a>', "undefined entity"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_refused_with_the_cause(path, data, message):
    with pytest.raises(InvalidInput, match=message):
        rows(path, data)


def test_a_missing_or_huge_file_is_refused(path, monkeypatch):
    with pytest.raises(InvalidInput, match="can't be read: No such file"):
        rows(path)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10)
    with pytest.raises(InvalidInput, match="Import it in parts"):
        rows(path, CLEAN)


def test_a_workbooks_typed_and_merged_cells(path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this file"])
    sheet = book.create_sheet("Films")
    for row in (
        [],
        [None, "Our films"],
        [None, "Key", "Rights", "When", "Fee", "Sound", "Runs"],
        [None, 1234, "cleared", date(1987, 2, 1), 0.1 + 0.2, True, timedelta(hours=25, seconds=5)],
        [None, "b.mp4", None, datetime(1987, 2, 1, 18, 30), 1987],
    ):
        sheet.append(row)
    sheet.merge_cells("B2:G2")
    sheet.merge_cells("C4:C5")
    book.save(path)
    first = {"Rights": ["cleared"], "When": ["1987-02-01"], "Fee": ["0.3"], "Sound": ["TRUE"], "Runs": ["25:00:05"]}
    second = {"Rights": ["cleared"], "When": ["1987-02-01 18:30:00"], "Fee": ["1987"]}
    assert rows(path) == [(["1234"], first), (["b.mp4"], second)]
    assert read_table(path).rows[1].place == "sheet Films, row 5"

    book.copy_worksheet(sheet).title = "Old"
    book.save(path)
    with pytest.raises(InvalidInput, match=r"'Films', 'Old' each have .* --sheet"):
        rows(path)
    assert [len(rows(path, sheets=names)) for names in (["old"], ["Old", "Films"])] == [2, 4]
    with pytest.raises(InvalidInput, match="no sheet 'New', only 'Sheet', 'Films', 'Old'"):
        rows(path, sheets=["New"])


def test_an_opendocument_sheet(path):
    text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    day = '<table:table-cell office:value-type="date" office:date-value="1987-02-01"/>'
    error = text("#N/A").replace(">", ' office:string-value="" calcext:value-type="error">', 1)
    cells = (text("key") + text("date"), text("a") + day, text("b") + error)
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in cells)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest/>")
        file.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="A">{body}'
            "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    assert [row[1:] for row in read_table(path).rows] == [(["a"], {"date": ["1987-02-01"]}, ()), (["b"], {}, ("date",))]


def test_pbcore(path):
    (keys, fields), (second_keys, _) = rows(path, PBCORE.encode("latin-1"))
    assert (keys, second_keys) == (["a.mp4", "123"], ["b"])
    assert fields == {
        **{name: ["1987-05"] for name in ("date", "date (Broadcast)")},
        **{name: ["123"] for name in ("identifier", "identifier (Barcode)")},
        **{name: ["Café Müller"] for name in ("title", "title (Series)")},
        **{name: ["Zoë"] for name in ("creator", "creator (Producer)")},
        "subject": ["Ships", "Cranes"],
        "rights": ["cleared"],
        "instantiation identifier": ["a.mp4"],
        "part title": ["The launch"],
        "Vault": ["B"],
    }
    assert [keys for keys, _ in rows(path, None, "identifier barcode")] == [["123"], ["456"]]
    with pytest.raises(InvalidInput, match=r"It seems to have 'date'"):
        rows(path, None, "tape")
