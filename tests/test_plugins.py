import pytest

from pavesearch import InputError
from pavesearch.plugins import Registry, format_spec, parse_spec, split_specs


def test_settings_stay_with_the_name_before_them():
    assert split_specs("ssa:population=30,race=true, woa,my.py:Own:a=1,b=x") == [
        "ssa:population=30,race=true",
        "woa",
        "my.py:Own:a=1,b=x",
    ]


def test_specs_are_typed_and_round_trip():
    parsed = ("my dir/my.py:Own", {"a": 1, "b": 0.5, "c": True, "d": None, "e": "ovr"})
    assert parse_spec("my dir/my.py:Own:e=ovr,a=1,b=5e-1,c=True,d=null") == parsed
    assert parse_spec(format_spec(*parsed)) == parsed


@pytest.mark.parametrize("spec", ["", "ssa:population", "ssa:=3", "population=3"])
def test_a_malformed_spec_shows_the_form(spec):
    with pytest.raises(InputError, match="NAME:setting=value"):
        parse_spec(spec)


def test_a_users_file_is_read_anew_after_an_edit(tmp_path):
    registry, file = Registry("thing", {"root": "math:sqrt"}), tmp_path / "own.py"
    for value in (1, 2):
        file.write_text(f"VALUE = {value}")
        assert registry.load(f"{file}:VALUE") == value
    file.write_text("1 / 0")
    with pytest.raises(InputError, match="ZeroDivisionError"):
        registry.load(f"{file}:VALUE")
    with pytest.raises(InputError, match="Did you mean 'root'"):
        registry.load("rot")
