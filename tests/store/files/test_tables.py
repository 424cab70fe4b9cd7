"""Files as spreadsheets save them, and cells that must not become formulas."""

import csv
import gzip
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagebandit.model.cells import plain_cell, safe_cell
from pagebandit.model.refusal import Refusal
from pagebandit.store.files.spellings import COMMA, POINT, number_readings, time_readings
from pagebandit.store.files.tables import TableFile
from pagebandit.store.files.writing import table_writer

CLEAN = "name,value,time\nann,1234.5,2027-01-02T18:00:00Z\nbo,0.25,2027-01-31T09:30:00Z\n"
ROWS = [
    {"name": "ann", "value": 1234.5, "time": datetime(2027, 1, 2, 18, tzinfo=UTC).timestamp()},
    {"name": "bo", "value": 0.25, "time": datetime(2027, 1, 31, 9, 30, tzinfo=UTC).timestamp()},
]
SAVED = {
    "clean": CLEAN,
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "German": "sep=;\nName;Value;Time\nann;1.234,5;02.01.2027 18:00\nbo;0,25;31.01.2027 09:30\n",
    "American": 'name,value,time\nann,"$1,234.50",1/2/27 6:00 PM\nbo,25%,1/31/27 9:30 AM\n',
    "British": "name, value, time\nann, 1234.5, 02/01/2027 18:00\nbo, .25, 31/01/2027 09:30\n",
    "title and gaps": "Visits, January,,\n,,,\n" + CLEAN.replace("\n", ",,\n,,,,\n"),
    "month names": "name,value,time\nann,1234.5,2 Jan 2027 18:00:00\nbo,.25,31-jan-27 9:30\n",
    "in words": 'name,value,time\nann,1234.5,"Saturday, January 2nd, 2027 at 6:00\u202fPM"\n'
    'bo,.25,"Sun, 31 Jan 2027 10:30:00 +0100"\n',
    "serial numbers": "name;value;time\nann;1234,5;46389,75\nbo;0,25;46418,39583\n",
    "units": CLEAN.replace("time\n", "time\ntext,EUR,(UTC)\n"),
    "a dash for a unit": CLEAN.replace("time\n", "time\n,-,\n"),
    "totals": CLEAN.replace("bo,", "Subtotal,1234.5,\nbo,") + 'Grand Total,"1,234.75",\n',
    "packed": gzip.compress(CLEAN.encode()),
}


def read(tmp_path, content):
    path = tmp_path / "log.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    table = TableFile(path, ["name", "value"], ["time"])
    return [row for _, row in table.rows(ids=["name"], numbers=["value"], times=["time"])]


@pytest.mark.parametrize("form", SAVED)
def test_a_spreadsheets_file_reads_as_the_clean_one(tmp_path, form):
    assert read(tmp_path, SAVED[form]) == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("name,price\nann,1\n", "no column 'value'"),
        ("name,value,Value\nann,1,2\n", "two columns"),
        ("name,value\nann,1\nbo,1,5\n", "line 3: has 3 cells"),
        ("name,value\nann\n", "line 2: has 1 cells"),
        ('name,value\n"ann,1\nbo,2\n', "line 2: check the quotation marks"),
        ("name,value\nann,lots\n", "line 2, column 'value': cannot read 'lots'"),
        ("name;value\nann;1.234\n", "two ways"),
        ('name,value\nann,"1,234"\n', "two ways"),
        ("name,value,time\nann,1,01/02/2027\n", "two ways"),
        ("name,value\nJosé,1\n".encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("Name,value\n1.23457E+11,1\n", "line 2, column 'Name': '1.23457E.11' is an id that a"),
        ("name,value,time\nann,1,31 Feb 2027\n", "cannot read '31 Feb 2027'"),
        (b"PK\3\4", "workbook"),
        (b"PAR1 and nothing else", "Parquet"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
    ],
)
def test_what_cannot_be_read_for_sure_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(Refusal, match=message):
        read(tmp_path, content)


def test_ids_come_back_from_a_column_of_numbers_and_accents_have_one_form(tmp_path):
    rows = read(tmp_path, "name,value\n1001.0,1\n007,1\n12.50,1\nJose\u0301,1\n")
    assert [row["name"] for row in rows] == ["1001", "007", "12.50", "Jos\u00e9"]


@pytest.mark.parametrize(
    ("rows", "kept", "notes"),
    [
        ("ads,1\nTotal,1", ["ads"], ["line 3, column 'Source': left out as a row of totals"]),
        (",years\nads,1", ["ads"], ["line 2, column 'Age': left out as a row of units"]),
        ("total,1\nads,2\ntotal,3", ["total", "ads", "total"], []),
        ("email,-\nads,2", ["email", "ads"], []),
        ("email,\nads,2", ["email", "ads"], []),
    ],
)
def test_units_and_totals_are_named_and_categories_like_them_are_kept(tmp_path, rows, kept, notes):
    (tmp_path / "list.csv").write_text(f"Source,Age\n{rows}\n")
    table = TableFile(tmp_path / "list.csv", ["source", "age"])
    assert [row["source"] for _, row in table.rows(numbers=["age"])] == kept
    assert table.notes == notes


@given(
    st.datetimes(datetime(2000, 1, 1), datetime(2060, 1, 1)),
    st.sampled_from(["%d %b %Y %H:%M:%S", "%B %d, %Y, %I:%M:%S %p", "%a %d-%b-%y %H:%M:%S UTC"]),
)
def test_a_time_with_a_months_name_or_as_a_serial_number_is_read_exactly(moment, form):
    seconds = moment.replace(microsecond=0, tzinfo=UTC).timestamp()
    for text in (moment.strftime(form), f"{25569 + seconds / 86400:.6f}"):
        assert set(time_readings(text).values()) == {seconds}


def test_other_cells_settle_an_ambiguous_number(tmp_path):
    assert read(tmp_path, "name;value\na;1.234\nb;0,5\n")[0]["value"] == 1234
    assert read(tmp_path, "name;value\na;1.234\nb;0.5\n")[0]["value"] == 1.234
    assert read(tmp_path, "name,value\na,1.234\n")[0]["value"] == 1.234


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "it's [1].parquet"])
def test_written_cells_come_back_as_they_were(tmp_path, name):
    texts = ["=1+1", "+1", "-a", "@b", "'=c", "'d", 'e,"f"\ng', "é;ü"]
    with table_writer(tmp_path / name, {"=text": str, "n": float}) as write:
        write([text, -1.125] for text in texts)
    rows = [row for _, row in TableFile(tmp_path / name, ["=text"]).rows(numbers=["n"])]
    assert rows == [{"=text": text, "n": -1.125} for text in texts]
    if name == "out.csv":
        with (tmp_path / name).open(encoding="utf-8", newline="") as file:
            assert not [row for row in csv.reader(file) if row[0][0] in "=+-@"]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(ZeroDivisionError), table_writer(path, {"n": float}) as write:
        write([1 / n] for n in (1, 0))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@given(st.text("'=+-@ \t\r1a"))
def test_no_text_is_a_formula_and_all_survives(text):
    assert not safe_cell(text).lstrip().startswith(tuple("=+-@"))
    assert plain_cell(safe_cell(text)) == text


@given(st.integers(-(10**12), 10**12))
def test_grouped_numbers_are_read_in_both_conventions(cents):
    english = f"{cents / 100:,.2f}"
    assert number_readings(english)[POINT] == cents / 100
    assert number_readings(english.translate(str.maketrans(",.", ".,")))[COMMA] == cents / 100


@given(st.text("0123456789.,-/:eE% T+Z"))
def test_any_cell_gives_readings_or_none(text):
    for readings in (number_readings(text), time_readings(text)):
        assert all(isinstance(value, float) for value in readings.values())
