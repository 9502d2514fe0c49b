import csv
import tempfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pavesearch import InputError
from pavesearch.records.files import file_stem, write_csv
from pavesearch.records.folder import StudyFolder
from pavesearch.records.journal import JournalWriter, read_journal
from pavesearch.records.state import State

values = st.one_of(
    st.integers(-(2**53), 2**53), st.floats(allow_nan=False, allow_infinity=False), st.text(), st.booleans()
)
trials = st.lists(
    st.fixed_dictionaries({"arm": st.text(), "params": st.dictionaries(st.text(), values)}), max_size=6
)


def append(path, records):
    with closing(JournalWriter(path)) as journal:
        for record in records:
            journal.append(record)


@given(trials, trials, st.floats(0, 1))
def test_a_journal_cut_anywhere_keeps_its_whole_lines_and_can_grow(before, after, share):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "journal.jsonl")
        append(path, before)
        assert repr(list(read_journal(path))) == repr(before)
        kept = path.read_bytes()[: int(share * path.stat().st_size)]
        path.write_bytes(kept)
        survivors = before[: kept.count(b"\n")]
        assert list(read_journal(path)) == survivors
        append(path, after)
        assert list(read_journal(path)) == survivors + after


def test_damage_in_the_middle_is_named_by_line(tmp_path):
    (tmp_path / "journal").write_text('{"index": 0}\n{"ind\n{"index": 2}\n')
    with pytest.raises(InputError, match="Line 2"):
        list(read_journal(tmp_path / "journal"))


def test_a_folder_of_a_newer_format_is_refused_by_name(tmp_path):
    (tmp_path / "study.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="format 99"):
        StudyFolder(tmp_path).read_study()


def test_a_folder_that_holds_something_else_is_left_alone(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="not a study folder"), StudyFolder(tmp_path).writing():
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["results.csv"]


def test_a_lapsed_heartbeat_reads_as_interrupted(tmp_path):
    StudyFolder(tmp_path).write_state(State(status="running", heartbeat=1))
    assert StudyFolder(tmp_path).read_state().status == "interrupted"


@given(st.text(), st.text())
def test_file_stems_are_safe_and_distinct(first, second):
    assert file_stem(first).replace("-", "").isalnum()
    assert (file_stem(first) == file_stem(second)) == (first == second)


def test_text_stays_text_in_a_spreadsheet_and_numbers_stay_numbers(tmp_path):
    write_csv(tmp_path / "out.csv", pd.DataFrame({"=name": ["=1+1", "@x", "crack"], "score": [-1.5, 0, 1]}))
    rows = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert rows == [["'=name", "score"], ["'=1+1", "-1.5"], ["'@x", "0.0"], ["crack", "1.0"]]
