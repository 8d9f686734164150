"""A model of your own that reads words: DistilBERT, which picks the answer out of the page. See docs/extending.md."""

import torch
from docvxqa.notebook import Batch, Example, Grid, Look, stack, word_shares, words_of
from torch import Tensor
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

NAME, GRID, LONGEST = "distilbert/distilbert-base-cased-distilled-squad", Grid(16, 16), 12


class Extractive:
    def __init__(self) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(NAME)
        self.model = AutoModelForQuestionAnswering.from_pretrained(NAME).requires_grad_(False)

    def prepare(self, examples: list[Example]) -> Batch:
        inked = [word_shares(words_of(e), GRID).sum(1, keepdim=True) > 0 for e in examples]
        return stack(examples, [GRID] * len(examples), [ink * torch.tensor([0.0, 1.0]) for ink in inked], slots=256)

    def read(self, example: Example, mask: Tensor) -> tuple:
        """The log-probability of each span of words, and each patch's state and attention."""
        words = words_of(example)
        texts, shares = [word.text for word in words], word_shares(words, GRID)
        tokens = self.tokenizer([example.question], texts, is_split_into_words=True, truncation="only_second")
        places = [i for i, part in enumerate(tokens.sequence_ids()) if part == 1]
        owners = torch.tensor([tokens.word_ids()[i] for i in places])
        bias = torch.zeros(len(tokens.input_ids))
        bias[places] = 3 * (mask @ shares)[owners].clamp_min(1e-9).log()  # a hidden word gets no attention
        ids = torch.tensor([tokens.input_ids])
        output = self.model(ids, attention_mask=bias.expand(1, 1, len(bias), -1), output_hidden_states=True)
        by_word = torch.nn.functional.normalize(torch.eye(len(words))[:, owners], p=1, dim=1)
        starts, ends = (by_word @ (logits[0] + bias)[places] for logits in (output.start_logits, output.end_logits))
        spans = [(i, j) for i in range(owners[-1] + 1) for j in range(i, min(i + LONGEST, owners[-1] + 1))]
        scores = (starts[[i for i, _ in spans]] + ends[[j for _, j in spans]]).log_softmax(0)
        states = shares @ by_word @ output.hidden_states[-1][0, places]
        return [" ".join(texts[i : j + 1]) for i, j in spans], scores, states, shares @ starts.softmax(0)

    def pages(self, batch: Batch, mask: Tensor | None = None) -> list[tuple]:
        return list(map(self.read, batch.examples, batch.real.float() if mask is None else mask))

    def loss(self, pages: list[tuple], answers: list[str]) -> Tensor:
        """An answer that is no span of the page teaches nothing."""
        pairs = zip(pages, answers, strict=True)
        losses = [-s[spans.index(a)] if a in spans else 0 * s[0] for (spans, s, *_), a in pairs]
        return torch.stack(losses).mean()

    def answer(self, batch: Batch, mask: Tensor | None = None) -> list[str]:
        return [spans[scores.argmax()] for spans, scores, *_ in self.pages(batch, mask)]

    def answer_loss(self, batch: Batch, answers: list[str], mask: Tensor) -> Tensor:
        return self.loss(self.pages(batch, mask), answers)

    def look(self, batch: Batch, answers: list[str] | None = None) -> Look:
        pages, answers = self.pages(batch), answers or self.answer(batch)
        states, attention = (torch.stack([page[part] for page in pages]) for part in (2, 3))
        return Look(answers, self.loss(pages, answers), states, attention)
