import json
from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch
from docvxqa.commands.bench.workload import EXAMPLE, FONT, reader_settings
from docvxqa.core.errors import StudyError
from docvxqa.core.recipe import Recipe
from docvxqa.experiment.runs import load_authors_run, new_run
from docvxqa.models.loading import load_reader
from docvxqa.recipes import new_head, wired
from PIL import Image
from safetensors.torch import load_file, save_file
from transformers import Pix2StructImageProcessorPil
from vxqa.grid import Grid
from vxqa.patches import draw_header, fit_grid, scaled_patches
from vxqa.pix2struct import IGNORED, Wiring, answer_labels, attention_bias, merge_erased
from vxqa.reader import stack
from vxqa.step import soft_mask

RELEASED = Recipe(name="released")


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return reader_settings(tiny.pix2struct(tmp_path_factory.mktemp("pix2struct")), patches=64, tokens=5)


def noise_page(width, height):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))


def mixed_batch(reader):
    return reader.prepare(
        [replace(EXAMPLE, load_page=lambda size=size: noise_page(*size)) for size in [(400, 700), (900, 400)]]
    )


@pytest.mark.parametrize("size", [(850, 1100), (1300, 500), (200, 300)])
@pytest.mark.parametrize("question", ["Who?", "Quel est le montant total dû, " * 5])
def test_inputs_match_the_librarys_header_and_patches(size, question):
    page, processor = noise_page(*size), Pix2StructImageProcessorPil(is_vqa=False)
    headed = processor.render_header(np.asarray(page).transpose(2, 0, 1), question, font_path=str(FONT))
    expected = processor(Image.fromarray(headed.transpose(1, 2, 0)), max_patches=512, return_tensors="pt")
    grid, patches = scaled_patches(page, question, 512, FONT)
    batch = stack([], [grid], [patches], 512)
    inputs = torch.cat([batch.positions, batch.pixels], dim=-1)
    torch.testing.assert_close(inputs, expected.flattened_patches, atol=1e-5, rtol=0)
    assert torch.equal(batch.real.float(), expected.attention_mask)


def test_each_question_gets_its_own_header_with_its_measured_height():
    page, questions = noise_page(1700, 900), ["Why is it so, would you say?", "Why is it so, would you say? " * 5]
    (short, first), (long, second) = (scaled_patches(page, question, 256, FONT) for question in questions)
    heights = [int(h.height * 1700 / h.width) for h in (draw_header(question, FONT) for question in questions)]
    assert [short.header_share, long.header_share] == [height / (height + 900) for height in heights]
    assert heights[0] != heights[1] and not torch.equal(first[:5], second[:5])


def test_the_patch_budget():
    rows, cols = fit_grid(850, 1100, 2048)
    assert (rows, cols, 2048 - rows * cols) == (51, 39, 59)


def test_padding_and_batch_mates_change_nothing(settings):
    run, patches = new_run(settings, Recipe(), 16, seed=0), torch.randn(12, 768, generator=torch.manual_seed(0))
    page, mate = (Grid(2, 3), patches[:6]), (Grid(4, 3), patches)
    results = []
    for pages, slots in [([page], 8), ([page], 16), ([page, mate], 16)]:
        look = run.reader.look(batch := stack([], *zip(*pages, strict=True), slots))
        results.append((look.answers[0], look.features[0, :6], soft_mask(run.head, look, batch)[0, :6]))
    for answer, features, mask in results[1:]:
        assert answer == results[0][0]
        torch.testing.assert_close((features, mask), results[0][1:], atol=1e-4, rtol=0)


def test_more_label_padding_gives_the_same_loss(settings):
    plain, padded = load_reader(settings), load_reader(settings)
    padded.wiring = Wiring(labels=lambda *given: torch.nn.functional.pad(answer_labels(*given), (0, 7), value=IGNORED))
    looks = [r.look(mixed_batch(r), ["a", "abc"]) for r in (plain, padded)]
    torch.testing.assert_close(*((look.loss, look.attention) for look in looks))


@pytest.mark.parametrize("kept_share", [0.0, 0.3, 1.0])
def test_merging_erased_patches_is_exact(settings, kept_share):
    reader = wired(load_reader(settings), RELEASED)
    batch = mixed_batch(reader)
    mask = ((torch.rand(2, 64, generator=torch.manual_seed(0)) < kept_share) | batch.header).float()
    full = reader.inputs(batch, mask)
    merged, counts = merge_erased(full, batch.real)
    logits = []
    for inputs, bias in [(full, attention_bias(batch.real.float())), (merged, attention_bias(counts))]:
        logits.append(reader.follow(reader.encode(inputs, bias), bias, ["abc", "d"])[2].logits)
    torch.testing.assert_close(*logits, atol=1e-5, rtol=0)
    assert torch.equal(counts.sum(1), batch.real.sum(1).float())
    assert merged.shape[1] == (64 if kept_share == 1 else (mask * batch.real).sum(1).max() + 1)


@pytest.mark.parametrize("option, tolerance", [("gradient_checkpointing", 1e-6), ("bf16", 0.1)])
def test_memory_savers_keep_the_gradient(settings, option, tolerance):
    gradients = []
    for reader in (load_reader(settings), load_reader(settings.model_copy(update={option: True}))):
        reader.encoder.train()
        mask = torch.full((2, 64), 0.5, requires_grad=True)
        gradients += torch.autograd.grad(reader.answer_loss(mixed_batch(reader), ["ab", "c"], mask), mask)
    assert (gradients[0] - gradients[1]).norm() <= tolerance * gradients[0].norm() > 0


def test_a_model_with_missing_weights_is_refused_by_name(tmp_path):
    weights = load_file(tiny.pix2struct(tmp_path) / "model.safetensors")
    del weights["encoder.layernorm.weight"]
    save_file(weights, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(StudyError, match="lacks encoder.layernorm.weight"):
        load_reader(reader_settings(tmp_path, 64, 5))


def test_the_released_head_has_the_authors_layers():
    shapes = {key: tuple(value.shape) for key, value in new_head(RELEASED, 1538, 1024, 2048).state_dict().items()}
    assert [shapes[f"{layer}.weight"] for layer in (0, 3, 6, 9)] == [(1024, 1538), (1024, 1024), (256, 1024), (1, 256)]
    assert [shapes[f"{layer}.running_mean"] for layer in (1, 4, 7)] == [(2048,)] * 3


@pytest.mark.parametrize("prefix", ["", "module."])
def test_the_authors_checkpoint_loads(settings, tmp_path, prefix):
    state = tiny.authors_state(settings)
    torch.save({prefix + key: value for key, value in state.items()}, tmp_path / "a.pth")
    run = load_authors_run(tmp_path / "a.pth", settings, RELEASED, 16)
    assert torch.equal(run.head[9].weight, state["mask_head_deocder.9.weight"])
    assert torch.equal(run.reader.decoder.lm_head.weight, state["pix2struct_model.decoder.lm_head.weight"])


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda state: state.pop("mask_head_deocder.4.running_var"), "lacks mask_head_deocder.4.running_var"),
        (lambda state: state.update(extra=torch.ones(1)), "unknown tensors extra"),
        (
            lambda state: state.update({"mask_head_deocder.9.bias": torch.ones(2)}),
            "other shapes for mask_head_deocder.9.bias",
        ),
        (lambda state: state.update(epoch=3), "not a flat state dict"),
        (lambda state: state.update(code=Grid(1, 1)), "more than tensors"),
    ],
)
def test_a_faulty_checkpoint_is_refused(settings, tmp_path, change, message):
    change(state := tiny.authors_state(settings))
    torch.save(state, tmp_path / "a.pth")
    with pytest.raises(StudyError, match=message):
        load_authors_run(tmp_path / "a.pth", settings, RELEASED, 16)


def test_released_follows_the_gold_answer_in_lower_case(settings):
    for recipe, same in ((RELEASED, True), (Recipe(), False)):
        reader = wired(load_reader(settings), recipe)
        upper, lower = (reader.look(mixed_batch(reader), [answer] * 2).attention for answer in ("AB", "ab"))
        assert torch.equal(upper, lower) == same


def test_released_hides_the_decoders_padding_in_training_as_the_library_does(settings):
    reader = wired(load_reader(settings), RELEASED)
    batch, labels = mixed_batch(reader), reader.wiring.labels(reader.tokenizer(["a", "bc"])["input_ids"], 5)
    expected = reader.model(reader.inputs(batch), batch.real.float(), labels=labels).loss.item()
    assert reader.look(batch, ["a", "bc"]).loss.item() != pytest.approx(expected, rel=1e-6)
    reader.encoder.train()
    assert reader.look(batch, ["a", "bc"]).loss.item() == pytest.approx(expected, rel=1e-6)


def test_fine_tuned_weights_replace_the_base_readers(settings, tmp_path):
    tuned = {name: weight + 1 for name, weight in load_reader(settings).model.state_dict().items()}
    torch.save(tuned, tmp_path / "tuned.pth")
    reader = load_reader(settings.model_copy(update={"weights": str(tmp_path / "tuned.pth")}))
    torch.testing.assert_close(reader.model.state_dict(), tuned)


def test_a_checkpoint_that_says_it_is_no_decoder_still_cannot_see_later_tokens(tmp_path):
    config = json.loads((path := tiny.pix2struct(tmp_path) / "config.json").read_text())
    config["text_config"]["is_decoder"] = False
    path.write_text(json.dumps(config))
    reader = load_reader(reader_settings(tmp_path, 64, 5))
    batch = mixed_batch(reader)
    bias = attention_bias(batch.real.float())
    first, second = (reader.follow(reader.encode(reader.inputs(batch), bias), bias, [a] * 2)[2] for a in ("ab", "ac"))
    torch.testing.assert_close(first.logits[:, :2], second.logits[:, :2], atol=1e-7, rtol=0)


def test_the_header_slip_spares_one_more_row_of_a_generated_page(reader, examples):
    plain, slipped = (wired(reader, recipe).prepare(examples).grids for recipe in (Recipe(), RELEASED))
    assert {(a.header_rows, b.header_rows) for a, b in zip(plain, slipped, strict=True)} == {(1, 2)}
