"""A T5 model as a reader of a page's words. It never sees pixels: a patch holds the words whose boxes touch it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from docvxqa.data.words import words_of
from docvxqa.models.spelling import as_on_page
from docvxqa.models.t5 import END, T5, Tokens
from docvxqa.models.word_pages import WordPage, question_ids, word_page
from docvxqa.store.memo import Memo
from docvxqa.store.processes import chunks
from docvxqa.store.tensors import Tensors, quick_hash
from jaxtyping import Float
from torch import Tensor, nn
from vxqa.attention import class_activation, roll_down, scramble, standardised_log
from vxqa.example import Example
from vxqa.grid import Grid
from vxqa.reader import Batch, Look, Slots, stack

PER_PASS = 1500  # tokens encoded together, which keeps a pass's tensors within the processor's caches


@dataclass(frozen=True)
class WordBatch(Batch):
    pages: list[WordPage]
    shares: list[Tensor]  # as `WordPage.shares` gives them
    questions: list[list[int]]

    def texts(self, mask: Slots | None = None) -> list[Tokens]:
        """A word is kept by how much of its box is."""
        hidden = torch.zeros_like(self.real).float() if mask is None else 1 - mask
        # Summed both ways, so that a word that is wholly kept or hidden gets exactly 1 or 0.
        sums = [shares.T @ torch.stack([1 - row, row], 1) for shares, row in zip(self.shares, hidden, strict=True)]
        return [p.asking(q, s[:, 0] / s.sum(1)) for p, q, s in zip(self.pages, self.questions, sums, strict=True)]

    def by_word(self, index: int, by_token: Tensor) -> Tensor:
        """Each word's mean over its tokens."""
        owners, count = self.pages[index].owners.to(by_token.device), len(self.pages[index].words)
        sums = by_token.new_zeros(count, by_token.shape[1]).index_add(0, owners, by_token[: len(owners)])
        return sums / owners.bincount(minlength=count)[:, None].clamp_min(1)

    def by_patch(self, by_word: Sequence[Tensor]) -> Float[Tensor, "batch slots values"]:
        """Each patch's mean over its words, which count by how much of them it holds."""
        means = []
        for shares, words in zip(self.shares, by_word, strict=True):
            # Divided first, so that the patches of one word tie exactly, and rounding does not rank them.
            weights = shares.clone()
            weights.values().div_(shares.sum(1).to_dense()[shares.indices()[0]])
            means.append(weights @ words.to(shares.device).float())
        return torch.stack(means)


class WordReader:
    writes_tokens = True

    def __init__(self, model: Any, tokenizer: Any, max_patches: int, max_answer_tokens: int, memo: Memo) -> None:
        self.t5, self.tokenizer, self.max_answer_tokens, self.memo = T5(model), tokenizer, max_answer_tokens, memo
        self.model = model
        # Mask training changes the adapter alone, so that a trained run takes megabytes.
        self.encoder: nn.Module
        self.decoder: nn.Module
        self.encoder, self.decoder = (
            nn.ParameterList(weight for name, weight in stack.named_parameters() if ".lora_" in name)
            for stack in (model.encoder, model.decoder)
        )
        self.grid, self.device = Grid(side := math.isqrt(max_patches), side), model.device
        self.slots, self.feature_size = side**2, 2 + 1 + model.config.d_model + 1

    def prepare(self, examples: Sequence[Example]) -> WordBatch:
        pages = [word_page(words_of(example), self.tokenizer, example.question) for example in examples]
        shares = [page.shares(self.grid, self.slots).to(self.device) for page in pages]
        # In place of pixels, two values that differ where a patch holds a word, so that it counts as inked.
        ink = [(own.sum(1).to_dense() > 0)[:, None] * torch.tensor([0.0, 1.0], device=self.device) for own in shares]
        plain = stack(examples, [self.grid] * len(pages), ink, self.slots)
        questions = [question_ids(example.question, self.tokenizer) for example in examples]
        return WordBatch(**vars(plain), pages=pages, shares=shares, questions=questions)

    def labels(self, answers: Sequence[str]) -> list[list[int]]:
        tokens = self.tokenizer(list(answers), split_special_tokens=True)["input_ids"]
        return [ids[: self.max_answer_tokens] for ids in tokens]

    def token_count(self, answer: str) -> int:
        return len(self.labels([answer])[0])

    def encoded(self, texts: Sequence[Tokens]) -> Tensor:
        count = math.ceil(len(texts) * PER_PASS / sum(len(text.ids) for text in texts))
        return torch.cat([self.t5.encode(part) for part in chunks(texts, count)])

    def remembered(
        self, step: Callable[[list[int]], list[Tensors]], texts: Sequence[Tokens], answers: Sequence[str] | None = None
    ) -> list[Tensors]:
        """A step's result for each text."""
        if torch.is_grad_enabled():
            return step(list(range(len(texts))))
        about = [step.__name__, quick_hash(self.model.parameters()), self.max_answer_tokens]
        inputs = [quick_hash(vars(text).values()) for text in texts]
        return self.memo.many(step, [[about, *pair] for pair in zip(inputs, answers or inputs, strict=True)])

    def said(self, results: Sequence[Tensors], pages: Sequence[WordPage], texts: Sequence[Tokens]) -> list[str]:
        """Each answer is spelt from the words that its reader was shown."""
        answers = []
        for result, page, text in zip(results, pages, texts, strict=True):
            ids = result["ids"].tolist()
            places = text.places[text.bias.isfinite()].cpu()
            shown = [page.words[i].text for i in page.owners[places[places < len(page.owners)]].unique().tolist()]
            answer = self.tokenizer.decode(ids, skip_special_tokens=True)
            answers.append(as_on_page(answer, self.tokenizer.unk_token_id in ids, shown, self.tokenizer))
        return answers

    def read(self, batch: Any, answers: Sequence[str] | None = None) -> list[Tensors]:
        """For each whole page: an answer, its loss, and each word's state and attention."""
        texts = batch.texts()

        def whole(places: list[int]) -> list[Tensors]:
            own, attentions = [texts[i] for i in places], list[Tensor]()
            memory = self.t5.memory(own, states := self.encoded(own))
            if answers is None:
                ids = [
                    [*row, END][: [*row, END].index(END) + 1]
                    for row in self.t5.generate(memory, self.max_answer_tokens)
                ]
            else:
                ids = self.labels([answers[i] for i in places])
            losses, states = self.t5.follow(memory, ids, attentions), states.split([len(t.ids) for t in own])
            return [
                {
                    "ids": torch.tensor(ids[n]),
                    "loss": losses[n],
                    "states": batch.by_word(i, states[n].float()).to(self.t5.dtype),
                    "attention": batch.by_word(i, attentions[-1][n, :, None]),
                }
                for n, i in enumerate(places)
            ]

        return self.remembered(whole, texts, answers)

    @torch.no_grad()
    def answer(self, batch: Any, mask: Slots | None = None) -> list[str]:
        if mask is None:
            return self.said(self.read(batch), batch.pages, batch.texts())
        texts = batch.texts(mask)

        def masked(places: list[int]) -> list[Tensors]:
            own = [texts[i] for i in places]
            answers = self.t5.generate(self.t5.memory(own, self.encoded(own)), self.max_answer_tokens)
            return [{"ids": torch.tensor(ids)} for ids in answers]

        return self.said(self.remembered(masked, texts), batch.pages, texts)

    def look(self, batch: Any, answers: Sequence[str] | None = None) -> Look:
        pages, inked = self.read(batch, answers), batch.pixels[..., 1]
        states = batch.by_patch([nn.functional.rms_norm(p["states"].float(), p["states"].shape[1:]) for p in pages])
        attention = batch.by_patch([page["attention"] for page in pages])[..., 0]
        logs = standardised_log(attention, inked + (inked.sum(1, keepdim=True) == 0))
        features = torch.cat([batch.place_on_page, inked[..., None], states, logs[..., None]], dim=-1)
        loss = torch.stack([page["loss"].to(self.device) for page in pages]).mean()
        said = self.said(pages, batch.pages, batch.texts()) if answers is None else list(answers)
        return Look(said, loss, features, attention)

    def answer_losses(self, batch: Any, answers: Sequence[str], mask: Slots) -> Float[Tensor, " batch"]:
        texts, labels = batch.texts(mask), self.labels(answers)

        def followed(places: list[int]) -> list[Tensors]:
            own = [texts[i] for i in places]
            losses = self.t5.follow(self.t5.memory(own, self.encoded(own)), [labels[i] for i in places])
            return [{"loss": loss} for loss in losses]

        return torch.stack([result["loss"].to(self.device) for result in self.remembered(followed, texts, answers)])

    def answer_loss(self, batch: Batch, answers: Sequence[str], mask: Slots) -> Float[Tensor, ""]:
        return self.answer_losses(batch, answers, mask).mean()

    @torch.no_grad()
    def baselines(self, batch: Any) -> list[Tensors]:
        """Rollout and Grad-CAM by word. They share a pass."""
        texts, said = batch.texts(), [page["ids"].tolist() for page in self.read(batch)]

        def relevance(i: int) -> Tensors:
            encoder, decoder = list[list[Tensor]](), list[Tensor]()
            states, real = self.t5.encode([texts[i]], encoder), texts[i].bias.isfinite()
            with torch.enable_grad():
                loss = self.t5.follow(self.t5.memory([texts[i]], states.requires_grad_()), [said[i]], decoder)
                (gradients,) = torch.autograd.grad(-loss.sum(), states)
            rolled = torch.cat(decoder).mean(0)
            for (layer,) in reversed(encoder):
                rolled = roll_down(rolled, layer)
            by_token = {"rollout": rolled, "grad-cam": class_activation(states.float(), gradients.float(), real)}
            return {name: batch.by_word(i, values[:, None]) for name, values in by_token.items()}

        def relevances(places: list[int]) -> list[Tensors]:
            return list(map(relevance, places))

        return self.remembered(relevances, texts)

    def rollout(self, batch: Any) -> Slots:
        return batch.by_patch([page["rollout"] for page in self.baselines(batch)])[..., 0]

    def grad_cam(self, batch: Any) -> Slots:
        return batch.by_patch([page["grad-cam"] for page in self.baselines(batch)])[..., 0]

    def randomise(self, share: float, seed: int) -> None:
        scramble([*self.t5.model.encoder.block, *self.t5.model.decoder.block], share, seed)
