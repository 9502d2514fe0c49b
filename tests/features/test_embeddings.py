import pickle
import shutil

import cv2
import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import timm
import torch

from pavesearch.errors import InputError
from pavesearch.features.embeddings import DinoV2, DinoV2Layers, ResNet18

IMAGES = np.random.default_rng(0).integers(256, size=(5, 56, 56, 3), dtype=np.uint8)
FILES = [cv2.imencode(".png", image[..., ::-1])[1].tobytes() for image in IMAGES]


@pytest.mark.parametrize(("kind", "options"), [(ResNet18, {}), (DinoV2, {"img_size": 56})])
def test_rows_are_the_pooled_features_of_the_published_network(kind, options):
    network = timm.create_model(kind.backbone, pretrained=True, num_classes=0, **options).eval()
    x = (IMAGES / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    expected = network(torch.tensor(x, dtype=torch.float32).permute(0, 3, 1, 2)).detach().numpy()
    features = kind(size=56).for_workers()
    np.testing.assert_allclose(features.extract(FILES), expected, atol=1e-3)
    np.testing.assert_allclose(features.extract(FILES[2:3]), expected[2:3], atol=1e-3)
    assert len(features.columns()) == expected.shape[1]
    assert features.pictures(IMAGES[0, :20])["Resized"].shape == (56, 56, 3)


def test_layers_begin_with_the_class_token_and_end_with_the_last_patch_moments():
    network = timm.create_model(DinoV2.backbone, pretrained=True, img_size=56).eval()
    x = (IMAGES / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    tokens = network.forward_features(torch.tensor(x, dtype=torch.float32).permute(0, 3, 1, 2)).detach()
    rows = DinoV2Layers(size=56).extract(FILES).reshape(len(FILES), 7, 384)
    expected = torch.stack([tokens[:, 0], tokens[:, 1:].mean(dim=1), tokens[:, 1:].std(dim=1)], dim=1)
    np.testing.assert_allclose(rows[:, [0, -2, -1]], expected, atol=1e-3)
    assert not np.allclose(rows[:, 1], rows[:, 3], atol=0.1)


def test_a_local_file_is_keyed_by_content_and_travels_to_workers(tmp_path):
    own, moved = tmp_path / "own.safetensors", tmp_path / "moved.safetensors"
    safetensors.torch.save_file(timm.create_model("resnet18").state_dict(), own)
    shutil.copy(own, moved)
    published = ResNet18(size=56)
    local = ResNet18(size=56, weights=str(own))
    assert local.key == published.with_settings(weights=str(moved)).key == local.for_workers().key
    assert len({local.key, published.key, ResNet18().key, DinoV2().key}) == 4
    shipped = pickle.loads(pickle.dumps(local.for_workers()))
    own.write_bytes(b"other")
    assert ResNet18(size=56, weights=str(own)).key != local.key
    # A size that the driver has not built, as in a fresh worker.
    rows = [features.with_settings(size=40).extract(FILES[:1]) for features in (shipped, published)]
    assert not np.allclose(*rows, atol=0.01)


def test_unusable_weights_are_refused_in_the_driver(tmp_path):
    with pytest.raises(InputError, match="Cannot read the weights file"):
        ResNet18(weights=str(tmp_path / "missing.pth"))
    (tmp_path / "junk.pth").write_text("junk")
    torch.save({"other.weight": torch.ones(1)}, tmp_path / "other.pth")
    for name in ("junk.pth", "other.pth"):
        with pytest.raises(InputError, match=r"holds no weights for resnet18[^\n]*$"):
            ResNet18(weights=str(tmp_path / name)).for_workers()


def test_without_a_network_the_error_names_features_that_need_none(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=r"Cannot fetch.*--features texture"):
        DinoV2().for_workers()
