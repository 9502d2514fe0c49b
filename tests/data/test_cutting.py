import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image
from pycocotools import mask as coco_mask

from pavesearch import InputError, cut
from pavesearch.cli import main
from pavesearch.data import load_dataset
from pavesearch.data.images import decode_image

WIDTH, HEIGHT, SIDE = 240, 160, 32
BOXES = [("crack", 21, 10, 29, 110), ("pothole", 150, 100, 180, 124)]
# What turns an upright picture into the stored one, for each EXIF orientation.
STORING = {
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def write(path, content, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    else:
        (content if isinstance(content, Image.Image) else Image.fromarray(content)).save(path, **options)
    return path


def noise(seed=0):
    return np.random.default_rng(seed).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)


def voc(boxes=BOXES, size=(WIDTH, HEIGHT)):
    item = "<object><name>{}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = "".join(item.format(*box) + "</bndbox></object>" for box in boxes)
    return "<annotation><size><width>{}</width><height>{}</height></size>{}</annotation>".format(
        *size, objects
    )


def yolo(boxes=BOXES, size=(WIDTH, HEIGHT)):
    rows = [
        np.array([(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0]) / (size * 2) for _, x0, y0, x1, y1 in boxes
    ]
    return "".join("{} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(n, *row) for n, row in enumerate(rows))


def coco(file, objects):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": file, "width": WIDTH, "height": HEIGHT}],
            "categories": [{"id": 1, "name": "crack"}, {"id": 2, "name": "pothole"}],
            "annotations": [{"image_id": 7, "category_id": n, **each} for n, each in enumerate(objects, 1)],
        }
    )


def mask(values=(1, 2)):
    picture = np.zeros((HEIGHT, WIDTH, *np.shape(values)[1:]), np.uint8)
    for value, (_, x0, y0, x1, y1) in zip(values, BOXES, strict=True):
        picture[y0:y1, x0:x1] = value
    return picture


def patches(folder, **options):
    """What a fresh cut writes: each file's pixels, by its path."""
    shutil.rmtree(out := folder.with_name("out"), ignore_errors=True)
    cut(folder, out, size=SIDE, **options)
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in out.glob("*/*")}


@pytest.fixture
def survey(tmp_path):
    return write(tmp_path / "survey" / "images" / "road-1.png", noise()).parents[1]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """The patches from plain boxes and from a plain mask."""
    folder = write(tmp_path_factory.mktemp("plain") / "in" / "road-1.png", noise()).parent
    write(folder / "road-1.xml", voc())
    write(folder / "road-1_mask.png", mask())
    outlines = patches(folder, format="masks", mapping={1: "crack", 2: "pothole"})
    return {"boxes": patches(folder, format="voc"), "outlines": outlines}


@pytest.mark.parametrize("kind", ["boxes", "outlines"])
def test_patches_are_the_photos_pixels_and_keep_the_stated_rules(expected, kind):
    marked, found = mask(), {"crack": 0, "pothole": 0, "non-crack": 0}
    for file, encoded in expected[kind].items():
        label, x, y = file.partition("/")[0], *(int(part[1:]) for part in file[:-4].split("_")[1:])
        found[label] += 1
        assert np.array_equal(decode_image(encoded), noise()[y : y + SIDE, x : x + SIDE])
        if label == "non-crack":
            assert not marked[max(y - 8, 0) : y + SIDE + 8, max(x - 8, 0) : x + SIDE + 8].any()
        else:
            assert (marked[y + 8 : y + 24, x + 8 : x + 24] == 1 + (label == "pothole")).any()
    assert found["crack"] >= 3 and found["pothole"] and found["non-crack"] * 2 == len(expected[kind])


COCO_BOXES = [{"bbox": [x0, y0, x1 - x0, y1 - y0], "segmentation": []} for _, x0, y0, x1, y1 in BOXES]
CORNERS = [[x0, y0, x1 - 1, y0, x1 - 1, y1 - 1, x0, y1 - 1] for _, x0, y0, x1, y1 in BOXES]
LAYOUTS = {
    "labelimg": {"images/road-1.txt": yolo(), "images/classes.txt": "\ufeffcrack\r\npothole\r\n"},
    "ultralytics": {"labels/road-1.txt": yolo(), "data.yaml": "names:\n  0: crack\n  1: pothole"},
    "roboflow": {"labels/road-1.txt": yolo(), "data.yaml": "nc: 2\nnames: ['crack', 'pothole']"},
    "cvat": {"images/road-1.txt": yolo(), "obj.names": "crack\npothole", "train.txt": "images/road-1.png"},
    "voc": {"Annotations/road-1.png.xml": voc()},
    "no size": {"road-1.xml": voc(size=(0, 0))},
    "larger": {"road-1.xml": voc([(n, *(2 * e for e in box)) for n, *box in BOXES], (2 * WIDTH, 2 * HEIGHT))},
    "corners swapped": {"road-1.xml": voc([(n, x1, y1, x0, y0) for n, x0, y0, x1, y1 in BOXES])},
    "coco": {"annotations/instances.json": coco("C:\\images\\road-1.png", COCO_BOXES), "other.json": "{}"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_of_boxes_gives_the_same_patches(survey, expected, layout):
    for name, content in LAYOUTS[layout].items():
        write(survey / name, content)
    assert patches(survey) == expected["boxes"]


def run_lengths(marked):
    edges = np.flatnonzero(np.diff(marked.T.ravel(), prepend=0, append=2))
    return {"size": marked.shape, "counts": np.diff(edges, prepend=0).tolist()}


def palette_mask():
    image = Image.fromarray(2 - mask())  # the background is not index 0
    image.putpalette([0, 128, 0, 128, 0, 0, 0, 0, 0])
    return image


def test_every_kind_of_outline_gives_the_same_patches(survey, expected):
    packed = coco_mask.encode(np.asfortranarray((mask() == 2).astype(np.uint8)))
    coded = [run_lengths(mask() == 1), {"size": packed["size"], "counts": packed["counts"].decode()}]
    shares = [" ".join(map(str, np.divide(each, [WIDTH, HEIGHT] * 4))) for each in CORNERS]
    colours, labelmap = {"#800000": "crack", "#008000": "pothole"}, "crack:128,0,0::\npothole:0,128,0::"
    indexed = Image.fromarray(mask())
    indexed.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    for files, mapping in [
        ({"a.json": coco("road-1.png", [{"segmentation": [each]} for each in CORNERS])}, {}),
        ({"a.json": coco("road-1.png", [{"segmentation": each} for each in coded])}, {}),
        ({"road-1.txt": f"0 {shares[0]}\n1 {shares[1]}"}, {0: "crack", 1: "pothole"}),
        ({"masks/road-1.png": mask([[30] * 3, [60] * 3])}, {30: "crack", 60: "pothole"}),
        ({"gt/road-1.png": mask([[128, 0, 0], [0, 128, 0]])}, colours),
        ({"gt/road-1.png": mask().astype(np.uint16) * 300}, {300: "crack", 600: "pothole"}),
        ({"gt/road-1.png": mask().repeat(2, 0).repeat(2, 1)}, {1: "crack", 2: "pothole"}),
        ({"gt/road-1.png": 255 - mask([255, 5])}, {255: "background", 0: "crack", 250: "pothole"}),
        ({"gt/road-1.png": palette_mask()}, colours),
        ({"gt/road-1.png": indexed}, {1: "crack", 2: "pothole"}),
        ({"SegmentationClass/road-1.png": palette_mask(), "labelmap.txt": labelmap}, {}),
        ({"road-1_mask.png": mask(), "_classes.csv": "Pixel Value, Class\n1, crack\n2, pothole"}, {}),
    ]:
        written = [write(survey / name, content) for name, content in files.items()]
        assert patches(survey, mapping=mapping) == expected["outlines"], (files, mapping)
        for path in written:
            path.unlink()


def test_blurred_masks_are_read_only_if_black_and_white(survey):
    sharp = write(survey / "masks" / "road-1.png", mask([255, 255]))
    wanted = patches(survey)
    sharp.unlink()
    write(survey / "masks" / "road-1.jpg", mask([255, 255]), quality=80)
    assert patches(survey) == wanted
    write(survey / "masks" / "road-1.jpg", mask([60, 255]), quality=80)
    with pytest.raises(InputError, match="save it as PNG"):
        patches(survey)


def test_small_class_numbers_beside_white_are_not_blur(survey):
    picture = mask([255, 1])
    picture[0, 200:203] = 2, 3, 4
    write(survey / "masks" / "road-1.png", picture)
    assert {file.partition("/")[0] for file in patches(survey)} == {"class-1", "class-255", "non-crack"}


def test_a_white_background_is_not_taken_for_damage(survey):
    write(survey / "masks" / "road-1.png", ~mask([255, 255]))
    with pytest.raises(InputError, match="255=background"):
        patches(survey)
    assert not survey.with_name("out").exists()


@pytest.mark.parametrize("orientation", STORING)
def test_marks_follow_a_photo_that_exif_turns(survey, expected, orientation):
    exif, store = Image.Exif(), STORING[orientation]
    exif[ExifTags.Base.Orientation] = orientation
    write(survey / "images" / "road-1.png", store(noise()).copy(), exif=exif)
    stored, must_say = store(mask()).copy(), orientation < 5  # otherwise the stated size tells
    boxes = []
    for value, (name, *_) in enumerate(BOXES, 1):
        ys, xs = np.nonzero(stored == value)
        boxes.append((name, xs.min(), ys.min(), xs.max() + 1, ys.max() + 1))
    write(survey / "road-1.xml", voc())
    assert patches(survey) == expected["boxes"]
    write(survey / "road-1.xml", voc(boxes, stored.shape[::-1]))
    assert patches(survey, unrotated=must_say) == expected["boxes"]
    write(survey / "masks" / "road-1.png", stored)
    options = {"format": "masks", "mapping": {1: "crack", 2: "pothole"}, "unrotated": must_say}
    assert patches(survey, **options) == expected["outlines"]
    write(survey / "road-1.txt", yolo())
    assert "give --unrotated" in " ".join(cut(survey, survey / "cut", size=SIDE, format="yolo").notes)


def test_renaming_joins_and_leaves_out_classes_and_mixed_patches_go(survey):
    write(survey / "road-1.xml", voc([("a", 0, 0, 32, 32), ("B", 16, 0, 48, 32), ("c", 100, -50, 999, 999)]))

    def counts(**mapping):
        return pd.Series([file.partition("/")[0] for file in patches(survey, mapping=mapping)]).value_counts()

    assert set(counts().index) == {"c", "non-crack"}
    assert counts(a="crack", b="Crack", c="", background="sound").to_dict() == {"Crack": 1, "sound": 2}
    assert all(
        int(f.split("_")[1][1:]) <= 60 for f in patches(survey, mapping={"c": "", "b": "a"}, negatives=99)
    )
    assert counts(b="background", c="non-crack").to_dict() == {"a": 1, "non-crack": 2}
    with pytest.raises(InputError, match="No patch shows a alone"):
        counts(b="", c="")


@pytest.mark.parametrize(
    "names",
    [
        [
            "a-1.png",
            "a-2.png",
            "a_x1_y2.png",
            "20240131.png",
            "crack.png",
            "img.png",
            "IMG_20240131_1200.png",
        ],
        ["north/1.png", "south/1.png", "north/far/1.png", "=a:b.png", "é" * 100 + ".png"],
        ["left.png", "right.png"],
    ],
)
def test_a_study_finds_each_patchs_photo_and_class(tmp_path, names):
    classes = ["../up", "a/b", "a:b", "train", ".", "CON", "7"]
    for number, name in enumerate(names):
        boxes = [(label, 34 * n, 0, 34 * n + 32, 32) for n, label in enumerate(classes)]
        write(tmp_path / "in" / "images" / name, noise(number))
        write((tmp_path / "in" / "xmls" / name).with_suffix(".xml"), voc([*boxes, ("crack", 0, 99, 9, 120)]))
    result = cut(tmp_path / "in", tmp_path / "out", size=SIDE, negatives=1)
    dataset, listed = load_dataset(result), pd.read_csv(result.out / "patches.csv", index_col="file")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]
    assert dataset.fixed_test is None and len(dataset.classes) == len(classes) + 2
    assert len(dataset) == len(listed) == len(names) * len(dataset.classes)
    pairs = set(zip(listed.loc[dataset.names, "photo"], dataset.groups, strict=True))
    assert len(pairs) == len(set(dataset.groups)) == len(names)


def test_roboflows_copies_of_a_photo_are_one_group(tmp_path):
    for number, name in enumerate(
        ["train/{}/p1_jpg.rf.0a", "train/{}/p1_jpg.rf.1b", "valid/{}/p2_jpg.rf.2c"]
    ):
        write(tmp_path / f"{name.format('images')}.jpg", noise(number))
        write(tmp_path / f"{name.format('labels')}.txt", yolo())
    write(tmp_path / "data.yaml", "names: [crack, no]")
    assert list(cut(tmp_path / "valid", tmp_path / "part", size=SIDE).counts) == ["crack", "no", "non-crack"]
    write(tmp_path / "data.yaml", "names: [crack, hole]")
    with pytest.raises(InputError, match="holds something else"):
        cut(tmp_path / "valid", tmp_path / "part", size=SIDE)
    dataset = load_dataset(cut(tmp_path, tmp_path / "out", size=SIDE))
    assert sorted(np.bincount(dataset.groups)) == [8, 16]


def test_an_annotation_never_goes_to_a_namesake_in_another_folder(tmp_path):
    for name in ("train/1", "train/2", "val/1", "val/2"):
        write(tmp_path / "images" / f"{name}.png", noise())
    write(tmp_path / "labels" / "train" / "1.txt", yolo())
    write(tmp_path / "labels" / "val" / "2.txt", yolo())
    result = cut(tmp_path / "images" / "train", tmp_path / "out", size=SIDE)
    assert set(pd.read_csv(result.out / "patches.csv")["photo"]) == {"1.png"}
    assert "1 photo with no annotation: 2.png" in result.notes[0]
    clean = cut(tmp_path / "images" / "train", tmp_path / "clean", size=SIDE, assume_clean=True)
    assert clean.counts["non-crack"] == result.counts["non-crack"] + 2
    write(tmp_path / "elsewhere" / "1.xml", voc())
    with pytest.raises(InputError, match="could belong to"):
        cut(tmp_path / "images", tmp_path / "other", annotations=tmp_path / "elsewhere")


def test_bad_files_cost_only_their_own_photo(survey, expected):
    write(survey / "road-1.xml", voc())
    faults = {
        "no element found": voc()[:-13],
        "lacks its name or its box": "<annotation><object><name>a</name></object></annotation>",
        "not finite": voc([("crack", 1, 1, "nan", 5)]),
        "annotated at 100 x 100": voc(size=(100, 100)),
        "Not a readable": voc(),
    }
    for number, content in enumerate(faults.values()):
        write(survey / f"{number}.xml", content)
        write(survey / "images" / f"{number}.png", noise() if number < 4 else "text")
    write(survey / "images" / "astray.png", noise())
    write(survey / "astray.xml", voc([("crack", 500, 500, 600, 600)]))
    assert patches(survey) == expected["boxes"]
    problems = pd.read_csv(survey.with_name("out") / "photos.csv")["problem"].dropna()
    assert all(cause in problem for cause, problem in zip(faults, problems, strict=True))


def test_an_existing_folder_is_never_changed(survey, capsys):
    def command(*flags, status):
        with pytest.raises(SystemExit) as ending:
            main(["cut", str(survey), "--out", str(survey / "patches"), *flags])
        assert ending.value.code == status
        return "".join(capsys.readouterr())

    assert "Found no Pascal VOC" in command(status=2)
    write(survey / "road-1.xml", voc())
    assert "smaller than --size 999" in command("--size", "999", status=2)
    assert "8 patches from 1 photo (Pascal VOC)" in command("--size", "32", "--map", "crack=line", status=0)
    assert decode_image((survey / "patches" / "contact-sheet.jpg").read_bytes()).size
    (weeded := next(survey.glob("patches/line/*"))).unlink()
    assert "held this cut already" in command("--size", "32", "--map", "crack=line", status=0)
    assert "holds something else" in command("--size", "48", status=2)
    assert not weeded.exists()


def test_real_voc_and_yolo_files_agree(real_data, tmp_path):
    mapping = {"Repair": "background"}  # the YOLO files lack this class
    cuts = [
        cut(
            real_data / "annotated" / "rdd",
            tmp_path / form,
            size=64,
            format=form,
            mapping=mapping,
            negatives=1,
        )
        for form in ("voc", "yolo")
    ]
    from_voc, from_yolo = (pd.read_csv(each.out / "patches.csv") for each in cuts)
    assert len(from_voc) > 500 and from_voc.equals(from_yolo)
