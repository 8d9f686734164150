"""SmolVLM as a frozen reader. A patch is the 64 × 64 pixels behind one visual token."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from docvxqa.models.smolvlm_kernels import speed_up
from docvxqa.store.memo import Memo
from docvxqa.store.tensors import Tensors
from einops import rearrange
from jaxtyping import Float, Int, UInt8
from PIL import Image
from torch import Tensor, nn
from vxqa.attention import class_activation, roll_down, scramble, standardised_log
from vxqa.example import Example
from vxqa.grid import Grid
from vxqa.postprocess import greys
from vxqa.reader import Batch, Look, Slots, stack

TILE, TILES_ALONG, PATCHES_PER_TILE = 512, 2, 8
PATCH = TILE // PATCHES_PER_TILE
GREY_PER_UNIT = 51  # a typical page's deviation. White is 0, so multiplying by a mask leaves white paper
INSTRUCTION = "Give a very brief answer."
Picture = UInt8[Tensor, "height width 3"]


@dataclass(frozen=True)
class Prompt:
    ids: Int[Tensor, " tokens"]
    visual: Float[Tensor, "tiles 64 width"]  # the tiles in reading order, then a thumbnail of the whole page
    grid: Grid

    def in_page_order(self, by_token: Tensor) -> Tensor:
        """From the tiles' tokens, on the last axis, to patches in reading order. The thumbnail is left out."""
        tiles = by_token[..., : self.grid.rows * self.grid.cols]
        across, side = self.grid.cols // PATCHES_PER_TILE, PATCHES_PER_TILE
        return rearrange(tiles, "... (down across h w) -> ... (down h across w)", across=across, h=side, w=side)

    def in_token_order(self, page: Float[Tensor, "rows cols"]) -> Float[Tensor, "tiles 64"]:
        tiles = rearrange(page, "(down h) (across w) -> (down across) (h w)", h=PATCHES_PER_TILE, w=PATCHES_PER_TILE)
        return torch.cat([tiles, nn.functional.adaptive_avg_pool2d(page[None], PATCHES_PER_TILE).flatten(1)])


@lru_cache(maxsize=64)
def tiled(load_page: Callable[[], Image.Image]) -> Picture:
    """The page stretched to whole tiles, as the processor would do."""
    page = load_page().convert("RGB")
    width, height = (TILE * math.ceil(TILES_ALONG * side / max(page.size)) for side in page.size)
    return torch.from_numpy(np.array(page.resize((width, height), Image.Resampling.LANCZOS)))


def picture_of(batch: Batch, index: int, mask: Slots | None = None) -> Picture:
    grid = batch.grids[index]
    pixels = batch.pixels[index] if mask is None else batch.pixels[index] * mask[index, :, None]
    grey = (pixels[grid.page_slots] * GREY_PER_UNIT + 255).round().to(torch.uint8)
    return rearrange(grey, "(rows cols) (h w c) -> (rows h) (cols w) c", cols=grid.cols, h=PATCH, w=PATCH)


class SmolVLMReader:
    writes_tokens = True

    def __init__(self, model: Any, processor: Any, max_answer_tokens: int, memo: Memo) -> None:
        model.requires_grad_(False).model.text_model.config._attn_implementation = "eager"
        speed_up(model.model.vision_model)
        processor.image_processor.size = {"longest_edge": TILE * TILES_ALONG}
        self.model, self.processor, self.max_answer_tokens, self.memo = model, processor, max_answer_tokens, memo
        self.encoder, self.decoder, self.device = nn.Module(), nn.Module(), model.device
        self.slots = (TILES_ALONG * PATCHES_PER_TILE) ** 2
        self.feature_size = 2 + 1 + 2 * len(model.model.text_model.layers)

    def prepare(self, examples: Sequence[Example]) -> Batch:
        pictures = [tiled(example.load_page).to(self.device) for example in examples]
        grids = [Grid(picture.shape[0] // PATCH, picture.shape[1] // PATCH) for picture in pictures]
        patches = [rearrange(p, "(rows h) (cols w) c -> (rows cols) (h w c)", h=PATCH, w=PATCH) for p in pictures]
        return stack(examples, grids, [(page.float() - 255) / GREY_PER_UNIT for page in patches], self.slots)

    @torch.no_grad()
    def see(self, tile: Float[Tensor, "3 512 512"]) -> Float[Tensor, "64 width"]:
        inner = self.model.model

        def compute() -> Tensors:
            states = inner.vision_model(pixel_values=tile[None].to(self.model.dtype)).last_hidden_state
            return {"tokens": inner.connector(states)[0]}

        return self.memo(compute, nn.ModuleList([inner.vision_model, inner.connector]), tile, "tile")["tokens"]

    def prompt(self, picture: Picture, question: str) -> Prompt:
        for special in self.processor.tokenizer.get_added_vocab():  # a typed "<image>" must stay text
            question = question.replace(special, " ".join(special))
        content = [{"type": "image"}, {"type": "text", "text": f"{question}\n{INSTRUCTION}"}]
        text = self.processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        image = Image.fromarray(picture.cpu().numpy())
        inputs = self.processor(text=text, images=[image], return_tensors="pt").to(self.device)
        visual = torch.stack([self.see(tile) for tile in inputs.pixel_values[0]])
        return Prompt(inputs.input_ids[0], visual, Grid(image.height // PATCH, image.width // PATCH))

    def embed(self, ids: Tensor, visual: Tensor) -> Tensor:
        is_visual = (ids == self.model.config.image_token_id)[:, None]
        return self.model.get_input_embeddings()(ids).masked_scatter(is_visual, visual.to(self.model.dtype))[None]

    @torch.no_grad()
    def reply(self, picture: Picture, question: str) -> str:
        def compute() -> Tensors:
            prompt = self.prompt(picture, question)
            options = {"max_new_tokens": self.max_answer_tokens, "do_sample": False}
            embedded, everything = self.embed(prompt.ids, prompt.visual), torch.ones_like(prompt.ids)[None]
            return {"ids": self.model.generate(inputs_embeds=embedded, attention_mask=everything, **options)[0]}

        ids = self.memo(compute, self.model, picture, "reply", question, str(self.max_answer_tokens))["ids"]
        return self.processor.tokenizer.decode(ids, skip_special_tokens=True).strip().removesuffix(".")

    def labels(self, answer: str) -> list[int]:
        tokens = self.processor.tokenizer(f" {answer}", add_special_tokens=False, split_special_tokens=True)
        return tokens.input_ids[: self.max_answer_tokens]

    def token_count(self, answer: str) -> int:
        return len(self.labels(answer))

    def follow(self, prompt: Prompt, visual: Tensor, answer: str, **options: Any) -> tuple[Tensor, Any]:
        """Teacher forcing: the answer's mean cross-entropy, and the language model's output."""
        labels = prompt.ids.new_tensor(self.labels(answer))
        embedded = self.embed(torch.cat([prompt.ids, labels[:-1]]), visual)
        output = self.model.model.text_model(inputs_embeds=embedded, use_cache=False, **options)
        logits = self.model.lm_head(output.last_hidden_state[0, -len(labels) :])
        return nn.functional.cross_entropy(logits.float(), labels), output

    @torch.no_grad()
    def attend(self, picture: Picture, question: str, answer: str) -> Tensors:
        """The image comes first in the prompt, so its tokens know nothing of the question: attention must tell."""
        prompt = self.prompt(picture, question)
        loss, output = self.follow(prompt, prompt.visual, answer, output_attentions=True)
        attention = torch.stack([layer[0].float().mean(0) for layer in output.attentions])
        visual = (prompt.ids == self.model.config.image_token_id).nonzero()[:, 0]
        question_start, answer_start = int(visual[-1]) + 1, len(prompt.ids) - 1
        relevance = (torch.arange(attention.shape[1], device=self.device) >= answer_start).float()
        for layer in attention.flip(0):
            relevance = roll_down(relevance, layer)
        by_token = {
            "answer": attention[:, answer_start:].mean(1),
            "question": attention[:, question_start:answer_start].mean(1),
            "rollout": relevance,
        }
        return {"loss": loss} | {name: prompt.in_page_order(values[..., visual]) for name, values in by_token.items()}

    def activation(self, picture: Picture, question: str, answer: str) -> Tensors:
        prompt = self.prompt(picture, question)
        with torch.enable_grad():
            visual = prompt.visual.float().requires_grad_()
            (gradients,) = torch.autograd.grad(-self.follow(prompt, visual, answer)[0], visual)
        states, gradients = (tensor.detach()[:-1].flatten(0, 1) for tensor in (visual, gradients))
        return {"grad-cam": prompt.in_page_order(class_activation(states, gradients, torch.ones_like(states[:, 0])))}

    def each_page(self, step: Callable[[Picture, str, str], Tensors], batch: Batch, answers: Sequence[str]) -> Tensors:
        """Run a remembered step on every page, and stack its maps."""
        results = []
        for i, (example, answer) in enumerate(zip(batch.examples, answers, strict=True)):
            picture, words = picture_of(batch, i), (example.question, answer)
            results.append(self.memo(partial(step, picture, *words), self.model, picture, step.__name__, *words))

        def padded(values: Tensor) -> Tensor:
            return nn.functional.pad(values, (0, self.slots - values.shape[-1])) if values.ndim else values

        return {name: torch.stack([padded(result[name]) for result in results]) for name in results[0]}

    def answer(self, batch: Batch, mask: Slots | None = None) -> list[str]:
        """The mask whitens pixels before they are encoded, or the page would leak through the vision tower."""
        return [self.reply(picture_of(batch, i, mask), example.question) for i, example in enumerate(batch.examples)]

    def look(self, batch: Batch, answers: Sequence[str] | None = None) -> Look:
        answers = self.answer(batch) if answers is None else list(answers)
        seen = self.each_page(self.attend, batch, answers)
        by_layer = standardised_log(torch.cat([seen["answer"], seen["question"]], dim=1), batch.real[:, None])
        features = torch.cat([batch.place_on_page, greys(batch.pixels).std(-1, keepdim=True), by_layer.mT], dim=-1)
        upper = slice(seen["answer"].shape[1] // 2, None)
        return Look(answers, seen["loss"].mean(), features, seen["answer"][:, upper].mean(1))

    def answer_loss(self, batch: Batch, answers: Sequence[str], mask: Slots) -> Float[Tensor, ""]:
        """Training through the vision tower is too slow, so masked tokens blend toward those of a white tile."""
        white, losses = self.see(torch.ones(3, TILE, TILE, device=self.device)), []
        for i, (example, answer) in enumerate(zip(batch.examples, answers, strict=True)):
            prompt = self.prompt(picture_of(batch, i), example.question)
            kept = prompt.in_token_order(prompt.grid.page(mask[i]))[..., None]
            losses.append(self.follow(prompt, kept * prompt.visual + (1 - kept) * white, answer)[0])
        return torch.stack(losses).mean()

    def rollout(self, batch: Batch) -> Slots:
        return self.each_page(self.attend, batch, self.answer(batch))["rollout"]

    def grad_cam(self, batch: Batch) -> Slots:
        return self.each_page(self.activation, batch, self.answer(batch))["grad-cam"]

    def randomise(self, share: float, seed: int) -> None:
        scramble(list(self.model.model.text_model.layers), share, seed)
