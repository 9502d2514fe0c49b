import os
import shutil
import zlib

import numpy as np
import pytest
from PIL import Image

from pavesearch.data import load_dataset
from pavesearch.data.groups import photos_from_paths
from pavesearch.data.inspection import inspect_data, load_unlabelled
from pavesearch.data.sample import write_sample
from pavesearch.data.splits import check_splittable, split_rows
from pavesearch.errors import InputError


def write(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(zlib.crc32(os.fsencode(name)))
        Image.fromarray(rng.integers(0, 256, (32, 48, 3), dtype=np.uint8)).save(folder / name)
    return folder


def tiles(*folders, photos=(1, 2, 3)):
    return [f"{folder}/{photo:03}-{tile}.jpg" for folder in folders for photo in photos for tile in (1, 2)]


def labelled(dataset):
    return {name: dataset.classes[label] for name, label in zip(dataset.names, dataset.labels, strict=True)}


def test_classes_are_folders_in_natural_order_and_junk_is_skipped(tmp_path):
    names = ["c2/deep/er/é.PNG", "c2/x.JPEG", "c10/a.bmp", "c10/b.TIF", "c10/c.webp"]
    write(tmp_path / "zip", [*names, "__MACOSX/c2/x.jpg", "c2/._x.jpg", "cover.jpg"])
    for junk in ("c2/Thumbs.db", ".DS_Store", "c2/notes.txt"):
        (tmp_path / "zip" / junk).write_text("x")
    (tmp_path / "zip/c2/loop").symlink_to(tmp_path / "zip")
    dataset = load_dataset(tmp_path / "zip")
    assert (dataset.classes, dataset.names) == (("c2", "c10"), names)
    assert dataset.labels.tolist() == [0, 0, 1, 1, 1]
    assert dataset.sizes.tolist() == [[48, 32]] * 5
    said = " ".join(dataset.notes)
    assert "notes.txt" in said and "cover.jpg" in said and "Thumbs" not in said
    assert load_dataset(tmp_path).fingerprint == dataset.fingerprint


def test_a_file_name_that_is_not_text_still_loads(tmp_path):
    dataset = load_dataset(write(tmp_path, [os.fsdecode(b"a/\xe9.jpg"), "b/1.jpg"]))
    assert dataset.names[0].encode() and dataset.paths[0].exists()


def test_the_fingerprint_follows_content_labels_and_groups_but_not_place(tmp_path):
    before = load_dataset(write(tmp_path / "here", tiles("a", "b"))).fingerprint
    moved = (tmp_path / "here").rename(tmp_path / "there")
    seen = {load_dataset(moved).fingerprint}
    assert seen == {before}
    seen.add(load_dataset(moved, groups="none").fingerprint)
    (moved / "b").rename(moved / "c")
    seen.add(load_dataset(moved).fingerprint)
    Image.new("RGB", (9, 9)).save(moved / "a/001-1.jpg")
    seen.add(load_dataset(moved).fingerprint)
    assert len(seen) == 4


@pytest.mark.parametrize(
    "form",
    [
        "{photo:03}-{tile}",
        "7{photo:03}-{tile}_2",
        "China_MotorBike_00000{photo}-{tile}",
        "IMG_000{photo}-{tile}",
        "IMG_000{photo}_{tile}",
        "20160222_08101{photo}_{tile}_361",
        "2024-05-01-12-30-0{photo}-{tile}",
        "road{photo}_r{tile}_c0",
        "road{photo}_patch_{tile}",
        "{letter}street-{tile}",
        "IMG_{photo}_jpg.rf.ab{tile}",
    ],
)
def test_tile_names_give_their_photo(form):
    names = [form.format(photo=p, letter="abcd"[p], tile=t) + ".jpg" for p in range(4) for t in range(3)]
    keys = photos_from_paths(names, "auto", ["a", "b"]).keys
    assert [keys.index(key) for key in keys] == [0, 0, 0, 3, 3, 3, 6, 6, 6, 9, 9, 9]


@pytest.mark.parametrize(
    "form",
    [
        "IMG-{:04}",
        "DSC_{:04}",
        "2024-05-01-{:02}",
        "2024-05-{:02}",
        "2024-05-01-12-30-{:02}",
        "IMG_20240501_1230{:02}",
        "IMG-20240501-WA{:04}",
        "China_MotorBike_{:06}",
        "crack-{}",
        "D00-{}",
        "{:05}",
        "{:05}_1",
    ],
)
def test_camera_names_and_counters_are_not_one_photo(form):
    names = [form.format(number) + ".jpg" for number in range(1, 29)]
    assert photos_from_paths(names, "auto", ["crack", "D00"]).keys is None


def test_groups_can_be_a_pattern_or_a_folder_level(tmp_path):
    write(tmp_path, ["a/east/x1.jpg", "a/west/y1.jpg", "b/east/y2.jpg", "b/north/z1.jpg"])
    assert load_dataset(tmp_path, groups="folder").groups.tolist() == [0, 1, 0, 2]
    assert load_dataset(tmp_path, groups="folder:1").groups.tolist() == [0, 0, 1, 1]
    assert load_dataset(tmp_path, groups=r"name:^(\D)").groups.tolist() == [0, 1, 1, 2]
    assert load_dataset(tmp_path, label="folder:2").classes == ("east", "north", "west")
    assert "--groups" in load_dataset(tmp_path).notes[-1]
    for wrong in ("name:^x", "name:(", "folder:3", "folder:x", "photo"):
        with pytest.raises(InputError):
            load_dataset(tmp_path, groups=wrong)


def test_sdnet_layout_whole_or_one_surface(tmp_path):
    write(tmp_path, tiles("D/CD", "D/UD", "P/CP", "P/UP"))
    whole, surface = load_dataset(tmp_path), load_dataset(tmp_path / "P")
    assert whole.classes == surface.classes == ("crack", "non-crack")
    assert labelled(whole)["P/CP/001-1.jpg"] == "crack"
    assert labelled(whole)["D/UD/001-1.jpg"] == "non-crack"
    assert np.bincount(whole.groups).tolist() == [4] * 6
    assert np.bincount(surface.groups).tolist() == [4] * 3


def test_crack_folders_under_each_site_are_the_classes(tmp_path):
    write(tmp_path, tiles("Decks/Cracked", "Decks/Non-cracked", "Walls/Cracked", "Walls/Non-cracked"))
    assert load_dataset(tmp_path).classes == ("Cracked", "Non-cracked")


@pytest.mark.parametrize("form", ["{part}/{name}", "{name}/{part}", "set/{part}/{name}"])
def test_a_ready_made_split_is_kept_and_val_joins_training(tmp_path, form):
    for part, photos in {"Train": (1, 2), "valid": (3,), "test": (4,)}.items():
        write(tmp_path, tiles(*(form.format(part=part, name=name) for name in "ab"), photos=photos))
    dataset = load_dataset(tmp_path)
    assert dataset.classes == ("a", "b")
    for repeat in (0, 1):
        train, test = split_rows(dataset, seed=0, repeat=repeat)
        assert [dataset.names[row] for row in test] == [name for name in dataset.names if "test/" in name]
        assert len(train) == 12


def test_leaks_in_a_ready_made_split(tmp_path):
    write(tmp_path, tiles("train/a", "train/b") + tiles("test/a", "test/b", photos=(3, 4)))
    shutil.copy(tmp_path / "test/a/004-1.jpg", tmp_path / "train/a/copy.jpg")
    dataset = load_dataset(tmp_path)
    train, test = split_rows(dataset, seed=0, repeat=0)
    assert (len(train), len(test)) == (12, 8)
    assert len(dataset) == len(dataset.paths) == len(dataset.digests) == len(dataset.sizes) == 20
    assert "train/a/copy.jpg" in dataset.notes[-2] and "train/a/copy.jpg" not in dataset.names
    assert "1 group on both sides" in dataset.notes[-1]


def test_copies_join_their_photos_and_two_labels_are_reported(tmp_path):
    write(tmp_path, tiles("a", "b"))
    shutil.copy(tmp_path / "a/001-1.jpg", tmp_path / "b/002-9.jpg")
    dataset = load_dataset(tmp_path)
    assert np.bincount(dataset.groups).tolist() == [9, 4]
    assert "two labels: a/001-1.jpg = b/002-9.jpg" in dataset.notes[-1]
    assert load_dataset(tmp_path, groups="none").groups.max() + 1 == 12


def test_unreadable_images_are_refused_by_name_and_inspect_lists_all(tmp_path):
    write(tmp_path, tiles("a", "b", photos=range(8)))
    broken = tiles("a", photos=range(4))
    for name in broken:
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:900])
    (tmp_path / "b/phone.HEIC").write_bytes(b"ftypheic")
    for load in (load_dataset, load_unlabelled):
        with pytest.raises(InputError, match=r"a/000-1\.jpg.*truncated.*8 others"):
            load(tmp_path)
    report = inspect_data(tmp_path)
    assert list(report.unreadable) == [*broken, "b/phone.HEIC"]
    assert all(name in report.text for name in report.unreadable)
    assert (report.class_rows, report.class_groups) == ({"a": 8, "b": 16}, {"a": 4, "b": 8})
    assert not report.usable


def test_a_table_of_file_names_equals_the_folder(tmp_path):
    names = tiles("images/a", photos=(1, 2)) + tiles("images/b", photos=(3, 4))
    expected = load_dataset(write(tmp_path, names)).fingerprint
    for spell in (str, lambda n: n.replace("/", "\\"), lambda n: n[9:].upper(), lambda n: n[9:-4]):
        (tmp_path / "labels.csv").write_text("File,Label\n" + "".join(f"{spell(n)},{n[7]}\n" for n in names))
        assert load_dataset(tmp_path / "labels.csv").fingerprint == expected
    (tmp_path / names[0]).unlink()
    with pytest.raises(InputError, match=r"001-1.*No such file"):
        load_dataset(tmp_path / "labels.csv")


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ([], "holds no JPEG"),
        (["1.jpg"], "no class folders"),
        (["images/1.jpg", "masks/1.png"], "pavesearch cut"),
        (tiles("a"), "only one class"),
        ([*tiles("a"), "b/9.jpg"], "'b' is too small"),
        (tiles("a") + [f"b/009-{n}.jpg" for n in range(5)], "All 5 images of class 'b' lie in one group"),
        (tiles("train/a", "train/b", "test/a"), "test part has no b"),
    ],
)
def test_unusable_folders_name_the_cause(tmp_path, names, cause):
    with pytest.raises(InputError, match=cause):
        check_splittable(load_dataset(write(tmp_path, names)))


def test_unlabelled_images(tmp_path):
    found = load_unlabelled(write(tmp_path, ["10.jpg", "2.png", "more/1.jpg"]))
    assert found.names == ["2.png", "10.jpg", "more/1.jpg"]
    assert load_unlabelled(tmp_path / "10.jpg").digests == [found.digests[1]]


def test_the_sample_is_repeatable_and_grouped_by_photo(tmp_path):
    first, again, other = (
        load_dataset(write_sample(tmp_path / str(n), photos=4, seed=seed)) for n, seed in enumerate((0, 0, 1))
    )
    assert first.fingerprint == again.fingerprint != other.fingerprint
    assert np.bincount(first.labels).tolist() == [8] * 5
    assert np.bincount(first.groups).tolist() == [10] * 4
    assert "generated" in (tmp_path / "0/GENERATED.txt").read_text()


@pytest.mark.parametrize(("name", "rows", "photos"), [("sdnet-deck", 1000, 43), ("paveseg-sealed", 2016, 80)])
def test_real_tiles_group_by_photo_and_flat_patches_are_not_merged(real_data, name, rows, photos):
    dataset = load_dataset(real_data / name)
    assert (len(dataset), dataset.groups.max() + 1) == (rows, photos)


def test_metu_has_no_photos_but_its_copies_are_found(real_data):
    dataset = load_dataset(real_data / "metu")
    assert dataset.grouping.startswith("Not grouped")
    assert len(set(zip(dataset.digests, dataset.groups, strict=True))) == 2990
    assert 2900 < dataset.groups.max() < 2990
