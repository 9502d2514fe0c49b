import pickle
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch

from pavesearch.errors import InputError
from pavesearch.features.embeddings import embed_pictures
from pavesearch.features.weights import DINOV2, RESNET18, Weights
from pavesearch.models.networks.pretrained import ResNet18
from tests.models.networks.pictures import accuracy, fit, line_fold


def test_fine_tuning_learns_and_leaves_the_pretrained_weights_alone():
    fold, model = line_fold(48, 32), ResNet18(epochs=3, batch_size=18, rate=1e-3, augmentation="none")
    before = embed_pictures(Weights(RESNET18), fold.x[:4], "cpu")
    fitted = fit(model.for_workers(), fold)
    assert fitted.curves()["train_accuracy"][-1] >= 0.8
    assert fitted.embed(fold.x[:4]).shape == (4, 512)
    assert not np.allclose(fitted.embed(fold.x[:4]), before, atol=0.01)
    fresh = Weights(RESNET18).build(32).state_dict()
    published = timm.create_model(RESNET18, pretrained=True, num_classes=0).state_dict()
    torch.testing.assert_close(fresh, published, check_stride=False)


def test_a_frozen_network_sees_each_picture_once():
    fold, model = line_fold(48, 32, x_key="lines"), ResNet18(frozen=True, epochs=20, rate=1e-3).for_workers()
    seen = []

    def count(module, inputs):
        if isinstance(module, timm.models.ResNet):
            seen.append(len(inputs[0]))

    with torch.nn.modules.module.register_module_forward_pre_hook(count):
        model.validate(model.prepare(fold), model.complete({"batch_size": 16}))
        fitted = fit(model, replace(fold, train=fold.train[3:], seed=1))
        assert accuracy(fitted, fold) >= 0.9
        features = fitted.embed(np.concatenate([fold.x[:2], 255 - fold.x[:1]]))
    assert sum(seen) == 48 + 1
    expected = embed_pictures(Weights(RESNET18), [*fold.x[:2], 255 - fold.x[0]], "cpu")
    np.testing.assert_allclose(features, expected, atol=1e-4)


def test_a_transformer_is_tuned_at_the_size_of_the_pictures():
    fold = line_fold(4, 28)
    fitted = fit(ResNet18(backbone=DINOV2, epochs=1, rate=1e-5), fold)
    assert fitted.embed(fold.x).shape == (4, 384)


def test_a_local_file_travels_with_the_model(tmp_path):
    file, fold = tmp_path / "own.pth", line_fold(12, 32)
    versions = []
    for _ in range(2):
        torch.save(timm.create_model("test_resnet").state_dict(), file)
        model = ResNet18(backbone="test_resnet", weights=str(file), epochs=1)
        versions.append(model.version)
    assert versions[0] != versions[1]
    shipped = pickle.loads(pickle.dumps(model.for_workers()))
    file.unlink()
    assert np.array_equal(fit(shipped, fold).scores(fold.x), fit(shipped, fold).scores(fold.x))


@pytest.mark.parametrize("backbone", ["resnet19", "resnet18.nope", "hf-hub:some/one", "../up"])
def test_an_unknown_backbone_is_refused_in_the_driver(backbone):
    with pytest.raises(InputError, match="timm"):
        ResNet18(backbone=backbone).for_workers()
