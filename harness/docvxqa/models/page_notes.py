"""What a user should know of pages whose words a model or a prior will read."""

from collections.abc import Iterator, Sequence

from docvxqa.core.errors import some_of
from docvxqa.core.settings import Settings
from docvxqa.data.pages import PageFile
from docvxqa.data.viewing import UNSURE
from docvxqa.data.words import words_of
from docvxqa.models.finding import locate, prior_kind
from docvxqa.models.loading import load_tokenizer
from docvxqa.models.word_pages import word_page
from vxqa.example import Example


def page_notes(settings: Settings, examples: Sequence[Example]) -> Iterator[str]:
    if settings.reader.traits.reads_words:
        model = locate(settings.reader.model)
        tokenizer = load_tokenizer(model.base or model)
        pages = {(example.dataset, example.document_id, example.page_id): example for example in examples}
        if cut := sum(word_page(words_of(example), tokenizer).is_cut for example in pages.values()):
            yield f"Too long for the model: {cut} of {len(pages)} pages. It reads the lines that fit a question best."
    if settings.reader.traits.reads_words or prior_kind(locate(settings.prior.model)) == "ocr":
        files = {e.load_page for e in examples if isinstance(e.load_page, PageFile) and e.load_page.may_turn}
        if doubtful := {page.path.name for page in files if page.view().is_doubtful}:
            yield f"{some_of(doubtful)}: {UNSURE}"
