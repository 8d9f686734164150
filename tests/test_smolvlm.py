"""SmolVLM's classes with small random weights. test_real.py has the real ones."""

from copy import deepcopy
from dataclasses import replace

import pytest
import tiny
import torch
from docvxqa.commands.bench.workload import EXAMPLE
from docvxqa.core.settings import ReaderSettings
from docvxqa.models.loading import load_reader
from docvxqa.models.pixel_judge import PixelJudge
from docvxqa.models.smolvlm import Prompt, picture_of
from docvxqa.models.smolvlm_kernels import PackedLinear, has_kernels, speed_up
from PIL import Image
from transformers import AutoModel
from vxqa.grid import Grid

WIDE = replace(EXAMPLE, question="Is <image> text?", load_page=lambda: Image.effect_noise((900, 300), 50))


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return ReaderSettings(
        kind="smolvlm", model=str(tiny.idefics(tmp_path_factory.mktemp("smolvlm"))), max_answer_tokens=4
    )


def test_tile_order_and_page_order():
    prompt = Prompt(None, None, Grid(8, 16))
    page = prompt.in_page_order(torch.arange(192.0)).view(8, 16)
    assert (page[0, 8], page[1, 0]) == (64, 8)
    assert prompt.in_token_order(page).flatten()[:128].tolist() == list(range(128))


def test_maps_cover_the_real_patches_of_mixed_grids(settings):
    reader = load_reader(settings)
    batch = reader.prepare([EXAMPLE, WIDE])
    look = reader.look(batch)
    assert batch.grids == [Grid(16, 16), Grid(8, 16)] and look.features.shape == (2, 256, reader.feature_size)
    for values in (look.attention, reader.rollout(batch)):
        assert torch.equal(values > 0, batch.real)
    assert reader.grad_cam(batch)[0].any() and not reader.grad_cam(batch)[1, 128:].any()


def test_a_mask_whitens_pixels_and_training_agrees_at_its_extremes(settings):
    reader = load_reader(settings)
    batch, mask = reader.prepare([WIDE]), torch.ones(1, 256)
    torch.testing.assert_close(reader.answer_loss(batch, ["ab"], mask), reader.look(batch, ["ab"]).loss)
    mask[0, 17] = 0
    changed = (picture_of(batch, 0, mask) != picture_of(batch, 0)).any(-1).nonzero()
    assert (changed.amin(0).tolist(), changed.amax(0).tolist()) == ([64, 64], [127, 127])
    white = reader.prepare([replace(WIDE, load_page=lambda: Image.new("L", (900, 300), 255))])
    torch.testing.assert_close(reader.answer_loss(batch, ["ab"], 0 * mask), reader.look(white, ["ab"]).loss)


def test_remembered_passes_are_reused_but_not_for_a_randomised_model(settings, tmp_path):
    first, second = (load_reader(settings, cache=tmp_path) for _ in range(2))
    batch = first.prepare([WIDE])
    expected = first.look(batch).attention
    calls = []
    second.model.model.text_model.register_forward_hook(lambda *_: calls.append(1))
    assert torch.equal(second.look(batch).attention, expected) and not calls
    second.randomise(1.0, seed=0)
    assert not torch.equal(second.look(batch).attention, expected)


def test_remembered_passes_do_not_outlive_their_code(settings, tmp_path, monkeypatch):
    kept = []
    for code in ("before", "after"):
        monkeypatch.setattr("docvxqa.models.loading.code_hash", lambda _, code=code: code)
        reader = load_reader(settings, cache=tmp_path)
        reader.look(reader.prepare([WIDE]))
        kept.append(len(list(tmp_path.rglob("*.safetensors"))))
    assert kept[1] == 2 * kept[0] > 0


@pytest.mark.parametrize("dtype, most", [(torch.float32, 1e-5), (torch.bfloat16, 0.03)])
def test_the_faster_tower_is_as_exact_as_the_librarys(settings, dtype, most):
    if not has_kernels(dtype):
        pytest.skip("the faster kernels need a processor that oneDNN runs this precision on")
    torch.manual_seed(0)
    tile, exact = (
        torch.randn(1, 3, 512, 512),
        AutoModel.from_pretrained(settings.model).vision_model.requires_grad_(False),
    )
    for weights in exact.parameters():  # large enough that attention and GELU are far from linear
        weights.normal_(std=0.4)
    plain, fast = (deepcopy(exact).to(dtype) for _ in range(2))
    speed_up(fast)
    assert isinstance(fast.encoder.layers[0].mlp.fc1, PackedLinear)
    expected = exact.double()(tile.double()).last_hidden_state
    errors = [(tower(tile.to(dtype)).last_hidden_state - expected).norm() / expected.norm() for tower in (plain, fast)]
    assert errors[1] < 1.5 * errors[0] < most


def test_as_a_judge_it_sees_one_tile_with_only_the_kept_patches(settings, reader, examples, monkeypatch):
    judge, batch, seen = PixelJudge.of(load_reader(settings)), reader.prepare(examples[:1]), []
    see = judge.reader.see
    monkeypatch.setattr(judge.reader, "see", lambda tile: seen.append(tile) or see(tile))
    (grid,), (box,) = batch.grids, examples[0].answer_boxes
    judge.answer(batch, torch.from_numpy(grid.to_slots(grid.coverage([box]), reader.slots))[None])
    (tile,) = seen
    rows, cols = (tile[0] < tile.max()).nonzero().T / 512
    width, height = 1 / grid.cols, 1 / grid.page_shape[0]
    assert box[0] - width <= cols.min() < cols.max() <= box[2] + width
    assert box[1] - height / 2 <= rows.min() < rows.max() <= box[3] + height / 2
