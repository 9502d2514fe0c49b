import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pavesearch.data import load_dataset
from pavesearch.data.row_ids import id_evidence
from pavesearch.data.tables import read_features
from pavesearch.errors import InputError

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "width": RNG.normal(0, 1, 60).round(6),
        "area": RNG.uniform(900, 9000, 60).round(2),
        "holes": RNG.integers(0, 9, 60),
        "Label": np.repeat(["faïençage", "long crack", "sain"], 20),
    }
)
FRAME.loc[5, "width"] = np.nan
VALUES = FRAME.iloc[:, :3].to_numpy()
CSV = FRAME.to_csv(index=False)
HEADER, *LINES = CSV.splitlines()


def load(tmp_path, content, **options):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_dataset(tmp_path / "t.csv", **options)


def assert_clean(dataset):
    np.testing.assert_array_equal(dataset.table, VALUES)
    assert dataset.labels.tolist() == [0] * 20 + [1] * 20 + [2] * 20
    assert dataset.classes == ("faïençage", "long crack", "sain")
    assert dataset.fingerprint == load_dataset(FRAME).fingerprint


DIALECTS = {
    "plain": CSV,
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "thousands": FRAME.assign(area=FRAME.area.map("{:,.2f}".format)).to_csv(index=False),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "windows": CSV.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CSV.replace("\n", "\r"),
    "title": "Survey of May, 2024\n\nBy lane,,,\n" + CSV,
    "formatted to the last row": CSV + ",,,\r\n" * 1_048_000,
    "remark of two lines": FRAME.assign(remark="wet, dark\ncold").to_csv(index=False),
    "excel hint": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "empty rows": "\n".join([HEADER, "", *LINES[:9], ",,,", "  ", *LINES[9:], "", ""]),
    "joined files": "\n".join([HEADER, *LINES[:9], HEADER, *LINES[9:]]),
    "spaces": CSV.replace(",", " , "),
    "letter case": CSV.replace("Label", "LABEL").replace("long crack", "Long_Crack ", 3),
    "missing marks": FRAME.to_csv(index=False, na_rep="#N/A"),
    "trailing delimiter": "\n".join([HEADER, *(line + "," for line in LINES)]),
    "pandas index": FRAME.to_csv(),
    "r row names": FRAME.to_csv(index_label=False),
    "text column": FRAME.assign(remark="wet; dark, cold").to_csv(index=False),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialects_give_the_same_dataset(tmp_path, dialect):
    assert_clean(load(tmp_path, DIALECTS[dialect]))
    np.testing.assert_array_equal(read_features(tmp_path / "t.csv", FRAME.columns[:3])[1], VALUES)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("rows", [6, 21, 200])
def test_labels_that_look_nothing_like_prose_are_decoded(tmp_path, encoding, rows):
    text = "w;label\n" + "".join(f"0,{n * 37 % 101};{'èé'[n % 2]}\n" for n in range(rows))
    dataset = load(tmp_path, text.encode(encoding))
    assert dataset.classes == ("è", "é")
    assert any("Windows-1252" in note for note in dataset.notes) == (encoding == "cp1252")


@pytest.mark.parametrize("columns", [["width", "Label"], ["width", "area", "Label"]])
def test_a_title_with_a_comma_is_not_the_header_of_a_narrow_table(tmp_path, columns):
    dataset = load(tmp_path, "Survey of May, 2024\n\n" + FRAME[columns].to_csv(index=False))
    assert (dataset.columns, len(dataset)) == (columns[:-1], 60)


def test_a_very_long_line_is_read(tmp_path):
    header = "".join(f"x{n}," for n in range(500)) + "label\n"
    dataset = load(tmp_path, header + "".join(f"0.{n}{'0' * 300}," * 500 + f"{n}\n" for n in (1, 2)))
    assert dataset.table.tolist() == [[0.1] * 500, [0.2] * 500]


def test_parquet_columns_of_lists_or_bytes_are_ignored_with_a_note(tmp_path):
    table = pa.Table.from_pandas(FRAME).append_column("outline", pa.array([b"\xff\xd8"] * 60))
    pyarrow.parquet.write_table(table.append_column("box", pa.array([[1, 2]] * 60)), tmp_path / "t.parquet")
    assert_clean(dataset := load_dataset(tmp_path / "t.parquet"))
    assert "Ignored 'box', 'outline'" in dataset.notes[0]


def test_a_workbook_keeps_long_whole_numbers_and_names_the_row_as_excel_does(tmp_path):
    FRAME.assign(Label=np.repeat([10**11, 2], 30)).to_excel(tmp_path / "t.xlsx", index=False)
    assert load_dataset(tmp_path / "t.xlsx").classes == ("2", "100000000000")
    FRAME.assign(Label=FRAME.Label.drop(3)).to_excel(tmp_path / "t.xlsx", index=False, startrow=2)
    with pytest.raises(InputError, match="Row 7 has no 'Label'"):
        load_dataset(tmp_path / "t.xlsx")


def test_workbooks_and_parquet_give_the_same_dataset(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["Survey of May"]}).to_excel(book, sheet_name="cover", index=False)
        FRAME.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
        book.sheets["data"]["A1"] = "Survey of May"
    FRAME.astype({"Label": "category", "holes": "Int64"}).to_parquet(tmp_path / "t.PARQUET")
    assert_clean(load_dataset(tmp_path / "t.xlsx"))
    assert_clean(load_dataset(tmp_path / "t.PARQUET"))


def test_the_fingerprint_survives_fifteen_digits_but_not_a_changed_value(tmp_path):
    frame = FRAME.assign(area=FRAME.area / 7)
    fingerprint = load_dataset(frame).fingerprint
    assert load(tmp_path, frame.to_csv(index=False, float_format="%.15g")).fingerprint == fingerprint
    frame.loc[0, "area"] += 0.01
    assert load_dataset(frame).fingerprint != fingerprint


def test_other_columns_settle_an_ambiguous_number(tmp_path):
    assert load(tmp_path, "a;b;label\n1.234;0,5;x\n2.500;1,25;y").table.tolist() == [
        [1234, 0.5],
        [2500, 1.25],
    ]
    assert load(tmp_path, "a;b;label\n1,234;0.5;x\n2,500;1.25;y").table.tolist() == [
        [1234, 0.5],
        [2500, 1.25],
    ]
    assert load(tmp_path, "a;b;label\n1.234;5%;x\n2.500;7%;y").table.tolist() == [[1.234, 0.05], [2.5, 0.07]]


def test_numeric_labels_are_in_numeric_order(tmp_path):
    assert load(tmp_path, "a,class\n.1,10\n.2,2.0\n.3,2").classes == ("2", "10")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no table"),
        (HEADER, "no rows"),
        ("\n".join(LINES), "Add a header row"),
        (CSV.replace("Label", "kind"), "'kind' with --label"),
        (CSV.replace("holes", "class"), "'class' or 'Label'"),
        (CSV.replace("holes", "area"), "Two columns are called 'area'"),
        (CSV + "\n1,2,3,\n", "Row 63 has no 'Label'"),
        (CSV + "1,2", "Row 62 has 2 cells"),
        (HEADER + ",remark\n" + '1,2,3,sain,ok\n1,2,3,sain,"wide\n1,2,4,sain,ok', "Row 3 opens a quote"),
        (CSV.encode("utf-16-le"), "Save it as CSV UTF-8"),
        (CSV + "1,2 mm,3,sain", "Row 62 of column 'area' holds '2 mm'"),
        (CSV + "1,inf,3,sain", "Row 62 of column 'area' is infinite"),
        ("a;label\n1,234;x\n2,500;y", "decimals or thousands"),
        ("remark,label\nwet,x\ndry,y", "No column holds features"),
        ("a,split,label\n1,train,x\n2,tset,y", "holds 'tset'"),
        ("a,label\n" + "".join(f".5,{n}\n" for n in range(101)), "limit of 100"),
        ("a,label\n" + "1,x\n" * 1_000_001, "limit of 1,000,000"),
        ("a," * 10_001 + "label\n" + "1," * 10_001 + "x", "limit of 10,000"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_tables_name_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        load(tmp_path, content)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.docx"])
def test_a_damaged_or_foreign_file_is_refused_by_name(tmp_path, name):
    (tmp_path / name).write_text(CSV)
    with pytest.raises(InputError, match=name):
        load_dataset(tmp_path / name)


IDS = {
    "counter": np.arange(60),
    "descending in tens": 9000 - 10 * np.arange(60),
    "with gaps": np.sort(RNG.choice(10**6, 60, replace=False)),
    "scaled": np.arange(60) / 59,
    "random": RNG.choice(90, 60, replace=False),
    "per class": np.arange(60) % 20,
    "class in the thousands": np.arange(60) // 20 * 1000 + np.arange(60) % 20,
    "a few repeated": np.r_[:57, 3, 4, 5],
    "text": [f"s{n}" for n in range(60)],
}


@pytest.mark.parametrize("kind", IDS)
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_row_id_is_never_a_feature(kind, shuffled):
    frame = FRAME.assign(x7=IDS[kind])
    dataset = load_dataset(frame.sample(frac=1, random_state=0) if shuffled else frame)
    assert dataset.columns == ["width", "area", "holes"]
    assert any("Ignored 'x7'" in note for note in dataset.notes)


@given(st.integers(0, 2**31), st.integers(60, 2000), st.sampled_from([3, 30, 255, 4096, 10**8]))
def test_whole_number_measurements_are_not_ids(seed, rows, scale):
    rng = np.random.default_rng(seed)
    labels = np.sort(rng.integers(0, 3, rows))
    assert id_evidence(np.round(rng.normal(labels, 1) * scale / 6), labels) is None


def test_group_and_split_columns_are_used_and_are_not_features():
    frame = FRAME.assign(
        Photo_ID=np.arange(60) % 6, road=np.arange(60) % 4, Split=["train", "val", "Test"] * 20
    )
    dataset = load_dataset(frame)
    assert dataset.groups.tolist() == frame.Photo_ID.tolist()
    assert dataset.fixed_test.tolist() == [False, False, True] * 20
    assert "'Photo_ID'" in dataset.grouping
    by_road = load_dataset(frame, groups="ROAD")
    assert (by_road.groups.tolist(), by_road.columns) == (frame.road.tolist(), ["width", "area", "holes"])
    assert "Photo_ID" not in load_dataset(frame, groups="none").columns
    with pytest.raises(InputError, match="'lane'"):
        load_dataset(frame, groups="lane")


@pytest.mark.parametrize("form", ["a/00{photo}-{row}.jpg", "IMG_{photo}.JPG"])
def test_file_names_beside_features_give_the_photos(form):
    dataset = load_dataset(FRAME.assign(path=[form.format(photo=n % 6, row=n) for n in range(60)]))
    assert (dataset.kind, dataset.groups.tolist()) == ("table", [n % 6 for n in range(60)])


def test_a_second_coding_of_the_label_is_not_a_feature():
    codes = np.repeat([3, 1, 2], 20)
    assert load_dataset(FRAME.assign(class_id=codes, damage_code=codes)).columns == ["width", "area", "holes"]


def test_identical_rows_share_a_group():
    dataset = load_dataset(pd.concat([FRAME, FRAME.iloc[[5]].assign(Label="sain")]))
    assert (dataset.groups[60], dataset.groups.max()) == (dataset.groups[5], 59)
    assert "two labels: row 6 = row 61" in dataset.notes[-1]


def test_training_rows_that_repeat_a_test_row_are_left_out():
    frame = FRAME.assign(split=["train", "train", "test"] * 20)
    dataset = load_dataset(pd.concat([frame.iloc[[2]].assign(split="train"), frame]))
    np.testing.assert_array_equal(dataset.table, VALUES)
    assert dataset.fixed_test.tolist() == [False, False, True] * 20


def test_features_are_read_by_name_from_a_table_without_labels():
    names, values = read_features(FRAME[["holes", "width"]].assign(id=range(60)), ["Width", "holes"])
    np.testing.assert_array_equal(values, VALUES[:, [0, 2]])
    assert names[:2] == ["0", "1"]
    with pytest.raises(InputError, match=r"the DataFrame: .*'depth'"):
        read_features(FRAME, ["depth"])


def test_a_saved_models_columns_stay_features_whatever_they_hold():
    frame = FRAME.assign(area=IDS["with gaps"], holes=np.nan)
    assert load_dataset(frame).columns == ["width"]
    assert load_dataset(frame, columns=["Area", "holes"]).columns == ["width", "area", "holes"]


def test_the_published_table(real_data):
    dataset = load_dataset(real_data / "crack-patterns-table.csv")
    assert dataset.columns == [f"X{n}" for n in range(1, 29)]
    assert (len(dataset), dataset.groups.max() + 1) == (12_000, 12_000 - 96)
    frame = pd.read_csv(real_data / "crack-patterns-table.csv").rename(columns={"Instance": "X0"})
    for rows in (100, 1000, 12_000):
        assert load_dataset(frame.sample(rows, random_state=0)).columns == dataset.columns
