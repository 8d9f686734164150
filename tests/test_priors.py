import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch
from docvxqa.commands.bench.workload import reader_settings
from docvxqa.commands.samples import invoice
from docvxqa.core.errors import StudyError
from docvxqa.core.recipe import Recipe
from docvxqa.core.settings import PriorSettings
from docvxqa.data.generated import generated_examples
from docvxqa.data.pages import PageFile
from docvxqa.experiment.priors import Priors
from docvxqa.models import ocr
from docvxqa.models.loading import load_prior, load_reader
from docvxqa.store.tensors import load_tensors
from PIL import Image
from safetensors.torch import load_file, save_file
from vxqa.colpali import tiled_maps, whole_page_maps
from vxqa.example import Example
from vxqa.grid import Grid
from vxqa.postprocess import unit_scaled

SETTINGS = PriorSettings(pages_per_file=1)


def prior_in(folder):
    return load_prior(PriorSettings(model=str(folder)))


def on(page):
    return Example("", "", "", "", "", (), lambda: page)


def token_numbers(lay_out, processor, page):
    """The map of a retriever that gives each image token its own number."""
    inputs = processor.process_images([page])
    numbers = processor.get_image_mask(inputs).cumsum(1) - 1
    return lay_out(processor, inputs, numbers[..., None].float(), torch.ones(1, 1, 1))[0]


def test_two_tiles_side_by_side(tmp_path):
    prior, page = prior_in(str(tiny.colsmol(tmp_path))), Image.effect_noise((1000, 400), 50)
    assert prior.processor.get_image_mask(prior.processor.process_images([page])).sum() == 192
    numbers = token_numbers(tiled_maps, prior.processor, page)
    assert numbers.shape == (8, 16) and numbers[0, 8] == 64
    assert [m.shape for m in prior(on(page.rotate(90, expand=True)), ["a", "b c"])] == [(16, 8)] * 2


def test_a_grid_three_wide_and_two_high_has_token_two_at_top_right():
    processor = load_prior(SETTINGS).processor
    processor.image_processor.size, processor.image_seq_length = {"width": 48, "height": 32}, 6
    assert token_numbers(whole_page_maps, processor, Image.new("RGB", (9, 9))).tolist() == [[0, 1, 2], [3, 4, 5]]


def test_an_adapter_is_applied_and_an_incomplete_one_is_refused(tmp_path):
    adapter, page = tiny.colpali(tmp_path), invoice()
    adapted, base = (prior_in(str(folder))(on(page), ["total"])[0] for folder in (adapter, tmp_path / "base"))
    assert adapted.shape == (12, 12) and np.abs(adapted - base).max() > 0.01
    weights = load_file(shutil.copytree(adapter, tmp_path / "partial") / "adapter_model.safetensors")
    save_file(
        {k: v for k, v in weights.items() if "custom_text_proj" not in k},
        tmp_path / "partial/adapter_model.safetensors",
    )
    with pytest.raises(StudyError, match="lacks custom_text_proj.lora_A"):
        prior_in(str(tmp_path / "partial"))


def test_an_adapters_base_is_the_copy_that_was_located(tmp_path, monkeypatch):
    adapter = tiny.colpali(tmp_path)
    config = json.loads((adapter / "adapter_config.json").read_text()) | {"base_model_name_or_path": "nobody/base"}
    (adapter / "adapter_config.json").write_text(json.dumps(config))
    monkeypatch.setattr("docvxqa.models.finding.download", {"nobody/base": tmp_path / "base"}.get)
    assert prior_in(adapter)(on(invoice()), ["total"])[0].max() == 1


@pytest.mark.parametrize("name, prefix", [("colpali-v1.2", "Question: "), ("colpali-v1.3", "Query: ")])
def test_colpali_gets_its_checkpoints_prompts_which_stay_out_of_the_map(tmp_path, name, prefix):
    settings = PriorSettings(model=str(tiny.colpali(tmp_path / name)))
    prior, sent = load_prior(settings), []
    prior.processor.tokenizer.add_tokens(["Question:", "Query:", "\n"])
    prior.model.model.model.resize_token_embeddings(len(prior.processor.tokenizer), mean_resizing=False)
    prior.model.model.register_forward_pre_hook(
        lambda _, __, given: sent.append(given["input_ids"][0]), with_kwargs=True
    )
    ((tokens, maps),) = prior.token_maps(invoice(), ["total"])
    page, query = (prior.processor.tokenizer.convert_ids_to_tokens(ids) for ids in sent)
    assert [token for token in page if token != "<image>"] == ["<bos>", "describe", "the", "image", "\n"]
    assert query == ["<bos>", prefix.strip().lower(), "total", *["<pad>"] * 10, "\n"] and (tokens, len(maps)) == (
        ["total"],
        1,
    )

    (priors := Priors(settings, tmp_path)).add([replace(on(invoice()), answers=("a",), question="a")])
    assert load_tensors(*priors.paths)[1]["prompts"]["before"] == prefix


@pytest.mark.parametrize("name, causal", [("colpali-v1.2", True), ("colpali-v1.3", False)])
def test_up_to_v1_2_a_querys_token_does_not_see_the_later_ones(tmp_path, name, causal):
    prior = prior_in(tiny.colpali(tmp_path / name))
    for name, weight in prior.model.named_parameters():  # the small model has no attention
        if "self_attn" in name:
            torch.nn.init.normal_(weight, std=0.1)
    (own, short), (_, long) = prior.embed_text("total"), prior.embed_text("total net")
    assert torch.allclose(short[0, list(own)], long[0, list(own)], atol=1e-5) == causal
    torch.testing.assert_close(short.norm(dim=-1), torch.ones(short.shape[:2]))


def test_the_released_prior_sums_every_token_of_the_query(tmp_path):
    (example,) = generated_examples("forms", "test", 1)
    (priors := Priors(SETTINGS, tmp_path)).add([example])
    own, whole = (priors.lookup(all_tokens=on)(example).question for on in (False, True))
    ((places, maps),) = load_prior(SETTINGS).query_maps(example.load_page(), [example.question])
    assert len(maps) > len(places) and np.abs(own - whole).max() > 0.02
    np.testing.assert_allclose(whole, unit_scaled(maps.mean(0)), atol=1 / 255)


def test_a_failure_inside_ocr_is_told_as_it_is_and_no_page_is_noted_as_unreadable(tmp_path, monkeypatch):
    monkeypatch.setattr("docvxqa.data.ocr.run", lambda *_, **__: int("out of memory"))
    page = PageFile(tiny.pdf(tmp_path / "page.pdf", [["Words that no other test has"]]), may_turn=True)
    with pytest.raises(StudyError, match="^OCR failed .ValueError"):
        Priors(SETTINGS, tmp_path).add([Example("d", "q", "", "", "Why?", ("a",), page)], dispensable=True)
    assert not list(tmp_path.glob("*.safetensors"))


def test_a_model_without_its_tokenizer_is_refused(tmp_path):
    (tiny.pix2struct(tmp_path) / "tokenizer.json").unlink()
    with pytest.raises(StudyError, match="has no tokenizer's files"):
        load_reader(reader_settings(tmp_path, 64, 5))


@pytest.fixture
def counted(monkeypatch):
    pages, prior = [], load_prior(SETTINGS)
    monkeypatch.setattr(
        "docvxqa.experiment.priors.load_prior",
        lambda *_: lambda page, texts: pages.append(len(texts)) or prior(page, texts),
    )
    return pages


def test_each_page_is_embedded_once_and_a_stopped_run_continues(tmp_path, counted, capsys):
    examples = generated_examples("forms", "test", 5)
    (whole := Priors(SETTINGS, tmp_path)).add(examples)
    assert counted == [4, 4, 2]
    (first, second, _), written = whole.paths, [path.read_bytes() for path in whole.paths]
    damaged = second.read_bytes()[:-2] + b"!?"
    first.unlink(), second.unlink()
    second.write_bytes(damaged)
    Priors(SETTINGS, tmp_path).add(examples)
    assert counted[3:] == [4, 4] and f"{second} is damaged" in capsys.readouterr().err
    assert written == [path.read_bytes() for path in whole.paths]
    maps = whole.lookup()(examples[0])
    assert maps.question.max() == maps.answer.max() == 1 and not np.array_equal(maps.question, maps.answer)
    assert not whole.lookup("question")(examples[0]).answer.any()


def test_another_answer_under_the_same_id_gets_its_own_prior(tmp_path):
    first, second = generated_examples("forms", "test", 2)
    (priors := Priors(SETTINGS, tmp_path)).add([first, second])
    changed = priors.lookup()(replace(first, answers=second.answers))
    assert np.array_equal(changed.answer, priors.lookup()(second).answer)


def test_the_released_recipe_reads_a_query_both_ways(tmp_path):
    settings, example = PriorSettings(model=str(tiny.colpali(tmp_path / "colpali-v1.2"))), on(invoice())
    causal, two_way = (load_prior(settings, Recipe(name=name).two_way_query) for name in ("corrected", "released"))
    assert not np.allclose(causal(example, ["What is the tax?"]), two_way(example, ["What is the tax?"]))


def test_a_retriever_in_transformers_own_format_is_named_as_that(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "colpali"}')
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(StudyError, match="transformers' own format.*vidore/colpali-v1.2"):
        load_prior(PriorSettings(model=str(tmp_path)))


def test_the_ocr_prior_peaks_where_the_words_stand():
    class ExactMatch(ocr.OcrPrior):
        def embed(self, texts):
            return np.array([[text == "Whiteboard"] for text in texts], float)

    (found,), (blank,) = (
        ExactMatch(None, None, Grid(16, 16))(on(page), ["Whiteboard"])
        for page in (invoice(), Image.new("L", (90, 90), 255))
    )
    assert np.argwhere(found == 1).tolist() == [[7, 1], [7, 2], [7, 3]] and not blank.any()
