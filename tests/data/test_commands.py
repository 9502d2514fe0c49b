"""Untidy images give every command the result that clean ones do."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from pavesearch.cli import main
from pavesearch.data import load_dataset
from pavesearch.data.sample import write_sample
from pavesearch.features import create_features
from pavesearch.features.cache import RowCache

STUDY = Path(__file__).parents[1] / "stored/format-1/study"


def sideways(image, path):
    exif = Image.Exif()
    exif[0x0112] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif)


# Each keeps the pixels of a grey picture.
SAVERS = [
    (".PNG", lambda image, path: image.save(path)),
    (".png", lambda image, path: image.convert("P").save(path)),
    (".Png", lambda image, path: image.convert("RGBA").save(path)),
    (".png", lambda image, path: Image.fromarray(np.asarray(image, np.uint16) * 257).save(path)),
    (".png", sideways),
    (".BMP", lambda image, path: image.save(path)),
    (".TIF", lambda image, path: image.convert("CMYK").save(path)),
    (".tiff", sideways),
    (".WebP", lambda image, path: image.save(path, lossless=True)),
    (".JPG", lambda image, path: image.save(path, "PNG")),
]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("images")
    clean, untidy = root / "clean", root / "路面 été"
    for number, source in enumerate(sorted(write_sample(root / "sample", photos=4).glob("*/*.jpg"))):
        image, (suffix, save) = Image.open(source).convert("L"), SAVERS[number % len(SAVERS)]
        places = clean / source.parent.name, untidy / source.parent.name / "Straße 7"
        for place in places:
            place.mkdir(parents=True, exist_ok=True)
        image.convert("RGB").save(places[0] / f"{source.stem}.png")
        save(image, places[1] / f"{source.stem}{suffix}")
    for junk in ("diagonal/Thumbs.db", ".DS_Store", "__MACOSX/diagonal/._1.jpg", "diagonal/._1.jpg"):
        (untidy / junk).parent.mkdir(parents=True, exist_ok=True)
        (untidy / junk).write_text("junk")
    return clean, untidy


def command(*arguments, status=0):
    with pytest.raises(SystemExit) as ending:
        main(list(map(str, arguments)))
    assert ending.value.code == status


def exported(folder, out):
    """The rows are cached first, so that no cluster is needed."""
    features, dataset = create_features("patterns"), load_dataset(folder)
    rows = features.extract([path.read_bytes() for path in dataset.paths])
    RowCache(out.parent).write(features.key, dataset.digests, rows)
    command("features", folder, "--features", "patterns", "--cache", out.parent, "--out", out)
    return pd.read_csv(out)


def test_inspect_and_evaluate_print_the_same(folders, capsys):
    printed = []
    for folder in folders:
        command("inspect", folder)
        printed.append(capsys.readouterr().out.replace(str(folder), "").partition("(generated")[0])
    assert printed[0] == printed[1]
    assert "40 images of 64x64" in printed[0] and "4 groups" in printed[0]
    for folder in folders:
        command("evaluate", STUDY, folder)
        printed.append(capsys.readouterr().out.partition("Brackets")[2])
    assert printed[2] == printed[3] != ""


def test_features_and_predictions_are_the_same(folders, tmp_path):
    tables = []
    for folder in folders:
        command("predict", STUDY, folder, "--out", tmp_path / "predictions.csv")
        both = [exported(folder, tmp_path / "features.csv"), pd.read_csv(tmp_path / "predictions.csv")]
        tables.append(pd.concat(both, axis=1).drop(columns="path"))
    pd.testing.assert_frame_equal(*tables, check_exact=True)
    assert len(tables[0]) == 40


def test_a_truncated_image_is_named_by_every_command(tmp_path, capsys):
    folder = write_sample(tmp_path / "images", photos=3)
    broken, out = next(folder.glob("diagonal/*.jpg")), tmp_path / "out.csv"
    broken.write_bytes(broken.read_bytes()[:1000])
    for arguments in (
        ["inspect", folder],
        ["run", folder, "--features", "patterns", "--out", tmp_path / "study"],
        ["features", folder, "--features", "patterns", "--out", out],
        ["evaluate", STUDY, folder],
    ):
        command(*arguments, status=2)
        assert broken.name in "".join(capsys.readouterr())
    command("predict", STUDY, folder, "--out", out)
    assert broken.name in capsys.readouterr().err
    assert pd.read_csv(out)["label"].notna().sum() == 29


def test_names_that_are_not_text_are_printed_and_exported(tmp_path, capsys):
    folder = write_sample(tmp_path / "images", photos=3).rename(tmp_path / os.fsdecode(b"\xe9t\xe9"))
    for path in list(folder.glob("*/*.jpg")):
        path.rename(path.with_name(os.fsdecode(b"\xe9") + path.name))
    command("inspect", folder)
    assert "3 groups" in capsys.readouterr().out
    assert exported(folder, tmp_path / "all.csv")["path"].str.contains("udce9generated").all()
    command(
        "features",
        folder / "diagonal",
        "--features=patterns",
        "--cache",
        tmp_path,
        "--out",
        tmp_path / "a.csv",
    )
    assert len(pd.read_csv(tmp_path / "a.csv")) == 6


def test_twelve_bit_images_get_a_note(tmp_path):
    (tmp_path / "crack").mkdir()
    for bits, noted in ((12, True), (16, False)):
        pixels = np.random.default_rng(0).integers(2**bits, size=(32, 32), dtype=np.uint16)
        Image.fromarray(pixels).save(tmp_path / "crack/1.png")
        assert any("nearly black" in note for note in load_dataset(tmp_path).notes) == noted
