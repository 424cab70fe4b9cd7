"""What fuzzing has found. `python -m benchmarks.fuzz_parsers` looks for more."""

import gzip
import tracemalloc

import pytest

from pagebandit.model.arrays import Damaged
from pagebandit.model.refusal import Refusal
from pagebandit.store.files.tables import TableFile
from tests.parsers import EVERY_KEY, PARSERS, saved

FINDINGS = {
    "a range without end": ("experiment_file", EVERY_KEY.replace(b"= 50 ", b"= inf "), "finite"),
    "a category that is nan": ("experiment_file", EVERY_KEY.replace(b'"mail"', b"nan"), "finite"),
    "a redirect to no address": ("experiment_file", EVERY_KEY.replace(b"::1", b":::"), "whole URL"),
    "a key of many parts": ("experiment_file", b"a." * 5000 + b"a = 1", "line 1: a key"),
    "the same, inline": ("experiment_file", b"\nx = {" + b'"a" .' * 5000 + b"a = 1}", "line 2"),
    "the first day": ("csv_upload", b"visitor,time\na,0001-01-01T00:00+01:00", "year must be"),
    "the last day": ("csv_upload", b"visitor,time\na,9999-12-31T23:59-05:00", "year must be"),
    "a service at no address": ("url", b"http://[:::]", "--public-url"),
}


@pytest.mark.parametrize("name", PARSERS)
def test_fuzzing_starts_from_a_sample_that_is_accepted(name):
    PARSERS[name].read(PARSERS[name].samples[0])


@pytest.mark.parametrize("finding", FINDINGS)
def test_what_once_got_through_is_refused(finding):
    name, data, cause = FINDINGS[finding]
    with pytest.raises(Refusal, match=cause):
        PARSERS[name].read(data)


@pytest.mark.parametrize("name", ["stored_policy", "stored_checkpoint"])
def test_damage_to_any_byte_of_an_archives_directory_is_noticed_or_harmless(name):
    read, (sample,), _ = PARSERS[name]
    start, noticed = sample.index(b"PK\1\2"), 0
    for at in range(start, len(sample)):
        try:
            read(sample[:at] + bytes([sample[at] ^ 64]) + sample[at + 1 :])
        except Damaged:
            noticed += 1
    assert noticed > 20
    with pytest.raises(Damaged):
        read(sample[:-16] + bytes(16))


@pytest.mark.parametrize("cell", [b",", b'"' + b"a" * 99 + b'\n",'], ids=["a line", "many lines"])
def test_a_small_file_that_unpacks_to_a_huge_row_is_refused_in_little_memory(cell):
    packed = gzip.compress(b"visitor\n" + cell * (50_000_000 // len(cell)), 1)
    tracemalloc.start()
    try:
        with pytest.raises(Refusal, match="line 2: a row may hold at most"):
            PARSERS["csv_upload"].read(packed)
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("html", [b"<![x]>", b'<script src="//[/pagebandit.js?experiment=shop">'])
def test_the_doctor_finds_fault_with_a_malformed_page(html):
    assert not PARSERS["doctored_page"].read(b"\n" + html)[0].ok


def test_a_parquet_file_whose_statistics_deny_its_empty_cells_is_read():
    # The definition levels before the sources' values: a run of two cells, present or not.
    present, absent = b"\4\1\3\0\0\0ads", b"\4\0\3\0\0\0ads"
    with saved(PARSERS["parquet_log"].samples[0].replace(present, absent)) as path:
        assert [row["source"] for _, row in TableFile(path).rows()] == [None, None]


def test_a_forwarded_address_is_text_whatever_its_zone():
    assert PARSERS["forwarded_for"].read(b"::1%\x98") == "::1"
