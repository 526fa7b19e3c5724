"""What `dtype=auto` does on a CPU stays close to float32, and never depends on the batch."""

import copy

import numpy as np
import pytest
from PIL import Image

from mmsi.settings.people import PeopleSettings
from operators.runtime import Runtime
from tests.support import tiny_people

pytestmark = pytest.mark.slow


@pytest.fixture(params=["bfloat16", "int8"])
def arithmetic(request, monkeypatch):
    from operators import hardware

    if hardware.quick_arithmetic("auto") is None:
        pytest.skip("only an x86 CPU without a GPU uses quick arithmetic")
    monkeypatch.setattr(hardware, "quick_arithmetic", lambda setting: request.param if setting == "auto" else None)
    return request.param


@pytest.mark.parametrize("bias", [True, False])
def test_layers_stay_close_even_at_the_ends_of_their_range(arithmetic, bias):
    import torch

    from operators.quick_layers import quicken

    torch.manual_seed(0)
    exact = torch.nn.Sequential(torch.nn.Linear(64, 48, bias))
    exact[0].weight.data[:2] = torch.tensor([[0.5], [0.0]])
    states = torch.randn(2, 20, 64)
    states[0, :4] = torch.tensor([[1000.0], [-1000.0], [0.0], [0.001]])
    quicken(quick := copy.deepcopy(exact), arithmetic)
    with torch.inference_mode():
        wanted, found = exact(states), quick(states)
        assert not torch.equal(wanted, found)
        assert ((found - wanted).norm(dim=-1) <= 0.03 * wanted.norm(dim=-1)).all()
        assert torch.equal(quick(states[1]), found[1])


def test_detr_finds_the_boxes_of_the_librarys_own_pass(arithmetic, tmp_path):
    import torch
    from torchvision.ops import box_convert
    from transformers import AutoImageProcessor, DetrForObjectDetection

    from operators.people.models import load_detector

    folder = tiny_people.tiny_detr(tmp_path)
    library = DetrForObjectDetection.from_pretrained(folder)
    for _, buffer in library.model.backbone.named_buffers():
        buffer.uniform_(0.5, 1.5)  # Fresh norms change nothing, so that a wrong fold would not show.
    library.save_pretrained(folder)
    image = Image.fromarray(np.random.default_rng(0).integers(0, 255, (12, 16, 3), np.uint8)).resize((96, 72))
    pixels = AutoImageProcessor.from_pretrained(folder)(images=[image], do_resize=False, return_tensors="pt")
    with torch.inference_mode():
        wanted = box_convert(library(**pixels).pred_boxes[0], "cxcywh", "xyxy").clamp(0, 1).numpy()
    for dtype, tolerance in (("float32", 1e-4), ("auto", 0.02)):
        (found,) = load_detector(PeopleSettings(detector=str(folder), frame_size=96, dtype=dtype), Runtime())([image])
        assert found
        assert all(np.abs(wanted - one.box).max(axis=1).min() < tolerance for one in found)


@pytest.mark.parametrize(("int8", "tolerance"), [(False, 1e-5), (True, 0.05)])
@pytest.mark.parametrize("level", [0.0, 1.0, 1000.0])
def test_fused_blocks_stay_close_to_timms(int8, tolerance, level):
    import torch
    from timm.models.resnet import Bottleneck

    from operators import hardware
    from operators.people.convolutions import fuse_blocks

    if hardware.quick_arithmetic("auto") is None:
        pytest.skip("blocks are fused only on an x86 CPU without a GPU")
    torch.manual_seed(0)
    shortcut = torch.nn.Sequential(torch.nn.Conv2d(32, 512, 1, stride=2))
    exact = torch.nn.Sequential(Bottleneck(32, 128, 2, shortcut), Bottleneck(512, 128), Bottleneck(512, 128)).eval()
    for block in exact[:2]:  # As after folding. The last keeps its norms, and so must be left alone.
        block.bn1 = block.bn2 = block.bn3 = torch.nn.Identity()
        for conv in (block.conv1, block.conv2, block.conv3):
            conv.bias = torch.nn.Parameter(torch.randn(conv.out_channels) / 10)
    fuse_blocks(fused := copy.deepcopy(exact), int8=int8)
    assert [type(block) is Bottleneck for block in fused] == [False, False, True]
    features = (level * torch.rand(1, 32, 11, 14)).contiguous(memory_format=torch.channels_last)
    with torch.inference_mode():
        wanted, found = exact(features), fused(features)
    assert (found - wanted).norm() <= tolerance * wanted.norm()
    assert torch.allclose(found, wanted, atol=1e-5 * max(1, level)) != int8
