import gzip
import io
import zipfile

import openpyxl
import pytest

from tilemodel import InputError
from tilemodel.formats import sources, tables

CELLS = [("1", "é"), ("2", "b"), ("3", "c")]


def read(tmp_path, data):
    path = tmp_path / "table"
    path.write_bytes(data)
    return tables.read_sheet(sources.read_source(path), lambda name: name in ("size", "note"), "size and note")


def workbook(*sheets):
    book, output = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if isinstance(cell.value, str)):
            cell.data_type = "s"
    book.save(output)
    return output.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        "size,note\n1,é\n2,b\n3,c".encode(),
        "size, note\r1, é\r2, b\r3, c\r".encode(),
        '"size";"note"\r\n1;é\r\n;\r\n2;b\r\n3;c\r\n\r\n'.encode("utf-8-sig"),
        "Sizes, with a note\n\nsize\tnote\t\n1\té\t\n2\tb\n3\tc\n".encode("utf-16"),
        "sep=;\nsize;note\n1;é\n# checked\n2;b\nsize;note\n3;c\n".encode("cp1252"),
        ",size,note\n0,1,é\n1,2,b\n2,3,c\n".encode(),
        "size  note\n1     é\n2     b\n3     c\n".encode(),
        gzip.compress("size,note\n1,é\n2,b\n3,c".encode()),
        workbook([["A title"], [], [None, "size", "note"], *([None, *row] for row in CELLS)]),
    ],
    ids=range(9),
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, data):
    sheet = read(tmp_path, data)
    assert (sheet.columns, [row.cells for row in sheet.rows]) == (("size", "note"), CELLS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_rows_that_stay_keep_their_bytes(tmp_path, encoding):
    sheet = read(tmp_path, 'Title\r\nsize; note\r\n1.0; é\r\n2;"two\r\nlines"\r\n\r\n3;=c'.encode(encoding))
    assert [row.number for row in sheet.rows] == [3, 4, 7]
    assert sheet.without({4}) == "Title\r\nsize; note\r\n1.0; é\r\n\r\n3;=c".encode(encoding)


@pytest.mark.parametrize("dropped", [(), (2,), (3, 4), (2, 4, 6), (2, 3, 4, 5, 6)])
def test_a_workbook_closes_up_and_its_text_stays_text(tmp_path, dropped):
    rows = [("size", "note"), *((number, f"={number}+1") for number in range(2, 7))]
    book = openpyxl.load_workbook(io.BytesIO(read(tmp_path, workbook([["other"]], rows)).without(dropped)))
    assert list(book.worksheets[2].values) == [row for row in rows if row[0] not in dropped]
    assert {row[1].data_type for row in book.worksheets[2]} == {"s"}
    assert book.worksheets[1]["A1"].value == "other"


def zipped(data):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inside", data)
    return output.getvalue()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no header row with size and note"),
        (b"1,2\n3,4\n", "no header row with size and note"),
        (b"size,note\n1,a\n2,b,c\n", "row 3: 'c' lies beyond the header's 2 columns"),
        (b'size,note\n1,"a\n2,b\n', "row 2: a quotation mark is never closed"),
        (b"size\n" + b"1\n" * 5, "more than the limit of 4 rows"),
        (b"\0\1\2", "binary file"),
        (b"\xd0\xcf\x11\xe0", "save it as xlsx or CSV"),
        (gzip.compress(b"size\n1\n")[:-6], "broken gzip"),
        (gzip.compress(bytes(2**20)), "unpacks to more than"),
        (zipped(bytes(2**20)), "unpacks to more than"),
        (zipped(b"size"), "not a readable xlsx"),
        (workbook([["size"]], [["size"]]), "keep one sheet"),
    ],
    ids=range(12),
)
def test_a_broken_table_is_named_with_its_cause(tmp_path, monkeypatch, data, cause):
    monkeypatch.setattr(sources, "MAX_ROWS", 4)
    monkeypatch.setattr(sources, "MAX_TABLE_BYTES", 2**19)
    with pytest.raises(InputError, match=cause):
        read(tmp_path, data)
