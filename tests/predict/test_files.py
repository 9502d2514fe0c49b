import io
import json

import numpy as np
import pytest
import safetensors.numpy

import pavesearch
from pavesearch import InputError
from pavesearch.models import MODELS
from pavesearch.predict.packing import Packed, pack, read_header, unpack
from tests.predict.saving import fit, write_model
from tests.support import blobs

QUICK = {
    "ridgelet": ["ridgelet:units=4,epochs=2,generations=2,population=10"],
    "cnn": ["cnn:epochs=1,width=4,depth=2"],
    "resnet18": ["resnet18:epochs=1", "resnet18:epochs=2,frozen=true"],
    "dinov2": ["dinov2:epochs=1"],
    "mlp-ensemble": ["mlp-ensemble:members=2,epochs=2"],
}


@pytest.mark.parametrize("spec", [spec for name in MODELS for spec in QUICK.get(name, [name])])
def test_every_family_comes_back_with_the_same_scores(spec):
    random, pictures = np.random.default_rng(0), MODELS.load(spec.partition(":")[0]).images
    x = (
        random.integers(256, size=(12, 28, 28, 3), dtype=np.uint8)
        if pictures
        else random.normal(size=(140, 5))
    )
    train, new = np.split(x, 2)
    fitted = fit(spec, train, np.arange(len(train)) % 3)
    again = unpack(Packed.read(io.BytesIO(pack(fitted).to_bytes())))
    assert np.ptp(fitted.scores(new), axis=0).any()
    assert np.array_equal(again.scores(new), fitted.scores(new))
    if pictures:
        assert np.array_equal(again.embed(new), fitted.embed(new))


def test_features_that_the_model_does_not_read_are_refused(model_file):
    with pytest.raises(InputError, match="reads patterns, and no other"):
        pavesearch.load(model_file, features="lbp")


def rewritten(source, target, change):
    with source.open("rb") as file:
        header, arrays = read_header(file), Packed.read(file).arrays
    change(header)
    target.write_bytes(safetensors.numpy.save(arrays, {"pavesearch": json.dumps(header)}))
    return target


def test_a_file_cannot_name_code_to_run(model_file, tmp_path):
    (own := tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\nThing = dict")
    changes = {
        "damaged": lambda header: header.update(tree={"object": [f"{own}:Thing", {"dict": {}}]}),
        "holds no code": lambda header: header["card"]["features"][0].update(name=f"{own}:Thing"),
        "Upgrade pavesearch": lambda header: header.update(format=99),
    }
    for message, change in changes.items():
        with pytest.raises(InputError, match=message):
            pavesearch.load(rewritten(model_file, tmp_path / "changed", change))
    assert not (tmp_path / "ran").exists()


def test_damage_is_refused(model_file, tmp_path):
    whole = model_file.read_bytes()
    for content in (b"", b"path,label\n1,2\n", whole[:-9], whole[:-1] + bytes([whole[-1] ^ 1])):
        (tmp_path / "model.safetensors").write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            pavesearch.load(tmp_path)


def test_a_feature_function_must_be_supplied_again_unchanged(images, tmp_path):
    (own := tmp_path / "own.py").write_text(
        "def shade(image, power=1):\n    return image.std(0)[:4, 0] ** power"
    )
    file = write_model(tmp_path / "model", images, f"{own}:shade:power=2,median=3+patterns")
    with pytest.raises(InputError, match=r"'shade'.*Supply it again"):
        pavesearch.load(file)
    shade, patterns = pavesearch.load(file, features=f"{own}:shade").features.parts
    assert (shade.changed, patterns.name) == ({"power": 2, "median": 3}, "patterns")
    own.write_text(own.read_text().replace("std", "mean"))
    with pytest.raises(InputError, match="have changed"):
        pavesearch.load(file, features=f"{own}:shade")


def test_table_columns_are_matched_by_name_and_the_other_kind_is_refused(
    images, model_file, tmp_path, command
):
    table = blobs().replace({"class 0": "=1+1"})
    model = pavesearch.load(file := write_model(tmp_path / "model", table))
    expected = model.predict(table)
    assert (expected["label"] == table["label"]).mean() > 0.8
    table[["x3", "x1", "x0", "x2"]].assign(more=7).to_csv(source := tmp_path / "new.csv", index=False)
    assert model.predict(source)["confidence"].equals(expected["confidence"])

    command("predict", file, source, "--out", out := tmp_path / "out.csv")
    assert out.read_text().count(",'=1+1,") == (expected["label"] == "=1+1").sum() > 0
    with pytest.raises(InputError, match="needs a column 'x2'"):
        model.predict(table.drop(columns="x2"))
    assert "trained on a table" in command("predict", file, images, "--out", out, status=2).err
    assert "trained on images" in command("predict", model_file, source, "--out", out, status=2).err
    assert "other than the input" in command("predict", file, source, "--out", source, status=2).err
