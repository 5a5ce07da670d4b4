from pathlib import Path

import polars as pl
import pytest

from neurotab import files
from neurotab.errors import NeurotabError
from neurotab.files import atomic_write, check_writable
from neurotab.messages import terminal_safe
from neurotab.tables import check_output, read_table, write_table

FRAME = pl.DataFrame({"label": ["é, b", None, "c"], "p": [0.25, -1.0, 3e-9]})


def files_in(folder):
    return [path.name for path in folder.iterdir()]


@pytest.mark.parametrize("name", ["out.csv", "out.TSV", "out.csv.gz", "out.parquet"])
def test_chunks_are_written_as_one_table(tmp_path, name):
    write_table(FRAME.iter_slices(2), tmp_path / name)
    assert read_table(tmp_path / name).equals(FRAME)
    assert files_in(tmp_path) == [name]


def test_text_does_not_become_a_formula(capsys):
    write_table(pl.DataFrame({"=h": ["=1+1", "@x", "-2+3", "-1", "<=50K"], "n": [-1] * 5}))
    lines = capsys.readouterr().out.splitlines()
    assert lines == ["'=h,n", "'=1+1,-1", "'@x,-1", "'-2+3,-1", "-1,-1", "<=50K,-1"]


def test_text_does_not_act_on_a_terminal(capsys, monkeypatch):
    assert terminal_safe("é\x1b[31m\n\u202e") == "é\\x1b[31m\\n\\u202e"
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    write_table(pl.DataFrame({"a\x07": ["\x1b[2J"]}))
    assert capsys.readouterr().out == "a\\x07\n\\x1b[2J\n"


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_an_interrupted_write_leaves_the_old_file(tmp_path, name):
    def chunks():
        yield FRAME
        raise KeyboardInterrupt

    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(chunks(), tmp_path / name)
    assert files_in(tmp_path) == [name] and (tmp_path / name).read_text() == "old"


def test_a_new_file_has_normal_permissions(tmp_path):
    (tmp_path / "plain").touch()
    with atomic_write(tmp_path / "atomic") as temporary:
        temporary.write_text("new")
    assert (tmp_path / "atomic").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_bad_destinations_are_refused(tmp_path):
    source = tmp_path / "in.csv"
    source.touch()
    for path, message in [
        (tmp_path / ".." / tmp_path.name / "in.csv", "also an input"),
        (tmp_path, "is a folder"),
        (tmp_path / "nowhere" / "out.csv", "no folder"),
    ]:
        with pytest.raises(NeurotabError, match=message):
            check_writable(path, [source])
    with pytest.raises(NeurotabError, match=r"name a \.csv"):
        check_output(tmp_path / "out.xlsx")
    assert files_in(tmp_path) == ["in.csv"]


@pytest.mark.parametrize("refusals", [2, 99], ids=["a virus scanner", "a spreadsheet"])
def test_on_windows_a_file_that_is_open_elsewhere(tmp_path, monkeypatch, refusals):
    attempts, replace = [], Path.replace

    def refuse_at_first(source, destination):
        attempts.append(source)
        if len(attempts) <= refusals:
            raise PermissionError(13, "Access is denied")
        return replace(source, destination)

    monkeypatch.setattr(files, "WINDOWS", True)
    monkeypatch.setattr(files, "PAUSES", (0, 0, 0))
    monkeypatch.setattr(Path, "replace", refuse_at_first)
    (path := tmp_path / "out.csv").write_text("old")
    if refusals == 2:
        write_table(FRAME, path)
        assert read_table(path).equals(FRAME)
    else:
        with pytest.raises(NeurotabError, match="another program has it open"):
            check_output(path)
        assert path.read_text() == "old"
    assert files_in(tmp_path) == ["out.csv"]
