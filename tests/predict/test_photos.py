import json
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

import pavesearch
from pavesearch.data.images import decode_image
from pavesearch.data.sample import write_sample
from pavesearch.predict.photos import Inspector, Tiling, tile_starts
from pavesearch.predict.sources import CHUNK_FILES, chunks
from pavesearch.predict.survey import Survey


@pytest.fixture(scope="module")
def patches(tmp_path_factory):
    return sorted(write_sample(tmp_path_factory.mktemp("other"), photos=2, seed=1).glob("*/*.jpg"))


@pytest.fixture(scope="module")
def mosaic(patches):
    """Four rows of five patches."""
    pixels = np.array([decode_image(path.read_bytes()) for path in patches])
    return np.vstack([np.hstack(row) for row in np.split(pixels, 4)])


@given(st.integers(1, 500), st.integers(1, 70))
def test_tiles_cover_every_pixel_and_stay_inside(length, side):
    starts = tile_starts(length, side)
    assert {at for start in starts for at in range(start, start + min(side, length))} == set(range(length))
    assert len(starts) == -(-length // side)


def test_a_tile_is_judged_as_that_patch_alone_at_any_stated_scale(model_file, patches, mosaic, tmp_path):
    model = pavesearch.load(model_file)
    alone = model.predict(patches)
    assert alone["x"].isna().all()
    assert (alone["label"] == [path.parent.name for path in patches]).mean() > 0.7
    Image.fromarray(mosaic).save(photo := tmp_path / "photo.png")
    Image.fromarray(mosaic.repeat(2, 0).repeat(2, 1)).save(closer := tmp_path / "closer.png")
    rescaled = model.predict(closer, mm_per_pixel=0.5, training_mm_per_pixel=1)
    for side, tiles in ((64, model.predict(photo)), (128, rescaled)):
        assert tiles[["label", "confidence"]].equals(alone[["label", "confidence"]])
        boxes = [[side * x, side * y, side, side] for y in range(4) for x in range(5)]
        assert tiles[["x", "y", "width", "height"]].to_numpy().tolist() == boxes
    with pytest.raises(pavesearch.InputError, match="for both"):
        model.predict(closer, mm_per_pixel=0.5)


@pytest.mark.parametrize("photos", [1, 7])  # the threads share a photo's tiles, or the photos
def test_threads_change_no_tile(model_file, mosaic, tmp_path, command, monkeypatch, photos):
    monkeypatch.setattr("pavesearch.predict.photos.LEAST_THREADED_PIXELS", 0)
    assert Inspector(pavesearch.load(model_file), Tiling(), cpus=3).threads == 3
    for number in range(photos):
        Image.fromarray(np.tile(np.roll(mosaic, 64 * number, 1), (3, 2, 1))).save(tmp_path / f"{number}.bmp")
    for cpus in (1, 3):
        command("predict", model_file, tmp_path, "--cpus", cpus, "--out", tmp_path / f"{cpus}.csv")
    alone, together = (pd.read_csv(tmp_path / f"{cpus}.csv") for cpus in (1, 3))
    assert len(alone) == 120 * photos
    pd.testing.assert_frame_equal(alone, together)


def test_only_unfamiliar_photos_get_a_notice(model_file, mosaic, tmp_path, command):
    Image.fromarray(mosaic).save(tmp_path / "usual.png")
    Image.fromarray(mosaic).resize((1280, 1024), Image.BICUBIC).save(tmp_path / "enlarged.png")
    notices = command("predict", model_file, tmp_path, "--out", tmp_path / "out.csv").err
    assert "enlarged.png look unlike the training data" in notices
    assert "usual.png" not in notices


def test_a_survey_gives_tiles_photos_overlays_and_a_map(model_file, mosaic, tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {1: "S", 2: (33.0, 30.0, 0.0), 3: "W", 4: (70.0, 15.0, 36.0)}
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(mosaic[:200, :300])).save("=placed.jpg", exif=exif, quality=95)
    Image.fromarray(mosaic).save("plain.png")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "=placed.jpg").read_bytes()[:5000])
    for _ in range(2):  # the second time, the overlays lie among the photos
        assert (
            "1 file could not be classified: cut.jpg"
            in command("predict", model_file, ".", "--out", "o.csv").err
        )

    tiles, photos = pd.read_csv("o.csv"), pd.read_csv("o.photos.csv", index_col="path")
    assert list(tiles.columns[:5]) == ["path", "label", "confidence", "x", "y"]
    assert photos["tiles"].to_dict() == {"'=placed.jpg": 20, "cut.jpg": 0, "plain.png": 20}
    assert tiles[tiles["path"] == "'=placed.jpg"][["x", "y"]].max().tolist() == [300 - 64, 200 - 64]
    assert "truncated" in tiles.set_index("path").loc["cut.jpg", "problem"]
    plain = tiles[tiles["path"] == "plain.png"]
    for name, count in plain["label"].value_counts().items():
        assert photos.loc["plain.png", f"tiles_{name}"] == count
    assert photos.loc["plain.png", "unsure"] == (plain["confidence"] < 0.6).sum()

    (point,) = json.loads((tmp_path / "o.geojson").read_text())["features"]
    assert point["geometry"]["coordinates"] == pytest.approx([-70.26, -33.5])
    assert point["properties"]["path"] == "=placed.jpg"
    overlay = decode_image((tmp_path / photos.loc["plain.png", "overlay"]).read_bytes()).astype(int)
    assert len(overlay) > len(mosaic)  # the legend
    for x, y, label in zip(plain["x"].astype(int), plain["y"].astype(int), plain["label"], strict=True):
        inside = np.s_[y + 24 : y + 56, x + 24 : x + 56]
        tint = np.ptp((overlay[inside] - mosaic[inside]).mean(axis=(0, 1)))
        assert (tint > 8) == (label != "non-crack")


def test_an_interrupted_survey_does_only_the_rest(model_file, images, tmp_path, command):
    folder, out = shutil.copytree(images, tmp_path / "images"), tmp_path / "out.csv"
    survey = Survey(Inspector(pavesearch.load(model_file), Tiling()), [folder], out)
    with survey.open():
        first = next(survey.pending())
        survey.record(first, survey.inspector.inspect(first))
    with (tmp_path / ".out.csv.progress").open("a") as journal:
        journal.write('["half a line')
    shutil.copy(next(folder.glob("transverse/*")), first[0].name)  # replaced meanwhile
    assert not out.exists()

    assert f"{CHUNK_FILES - 1} files were done" in command("predict", model_file, folder, "--out", out).out
    command("predict", model_file, folder, "--out", unbroken := tmp_path / "unbroken.csv")
    pd.testing.assert_frame_equal(pd.read_csv(out), pd.read_csv(unbroken))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["images", "out.csv", "unbroken.csv"]


def test_large_files_are_read_one_at_a_time(tmp_path):
    (large := tmp_path / "large.jpg").write_bytes(bytes(2**21))
    assert [len(chunk) for chunk in chunks([str(large)] * 3)] == [1, 1, 1]
