"""Opens the pages of an image or a PDF, and refuses in one line what cannot be opened."""

import io
import math
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import filetype
import pi_heif
import pypdfium2
from docvxqa.core.errors import StudyError, first_line
from docvxqa.data.pdfs import scale_of
from docvxqa.data.pictures import as_viewed, pixel_height, stretched
from docvxqa.data.text_layer import visible_words
from docvxqa.data.viewing import View
from docvxqa.store.contents import content_hash
from PIL import Image, UnidentifiedImageError
from vxqa.example import Word

MAX_BYTES, MAX_PIXELS = 100_000_000, 80_000_000


def on_disk(path: Path) -> Path:
    """Systems store an accented letter in one of two forms, which look the same and differ in their bytes."""
    if str(path).isascii() or path.exists():
        return path
    spellings = [on_disk(path.parent) / unicodedata.normalize(form, path.name) for form in ("NFC", "NFD")]
    return next(filter(Path.exists, spellings), path)


def check_bytes(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise StudyError(f"{name} is larger than {MAX_BYTES // 10**6} MB. Save the pages that matter on their own.")


def too_many_pixels(name: str) -> StudyError:
    return StudyError(f"{name} has more than {MAX_PIXELS // 10**6} million pixels as it is drawn. Scale it down.")


@dataclass(frozen=True)
class Document:
    """A file's bytes. Each page is decoded when it is asked for, and not kept. Pages count from 1."""

    content: bytes = field(repr=False)
    name: str

    @contextmanager
    def opened(self, number: int = 1) -> Iterator[tuple[Any, int]]:
        """That page, as pdfium or Pillow has it, and the number of pages."""
        check_bytes(len(self.content), self.name)
        try:
            with warnings.catch_warnings(action="ignore"), ExitStack() as stack:  # Pillow warns of what we refuse
                if is_pdf(self.content):
                    pdf = stack.enter_context(pypdfium2.PdfDocument(self.content))
                    pdf.init_forms()  # or filled-in fields stay empty
                    count = len(pdf)
                else:
                    pi_heif.register_heif_opener()
                    image, pdf = Image.open(io.BytesIO(self.content)), None
                    count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)  # a camera's adds a preview
                if not 1 <= number <= count:
                    raise StudyError(f"{self.name} has no page {number}. Choose one from 1 to {count}.")
                if pdf is None:
                    image.seek(number - 1)
                yield image if pdf is None else pdf[number - 1], count
        except UnidentifiedImageError as error:
            kind = filetype.guess_extension(self.content)
            what = f"a {kind.upper()} file that cannot be opened" if kind else "not an image or a PDF"
            raise StudyError(f"{self.name} is {what}. Save it as PNG, JPEG, TIFF or PDF.") from error
        except Image.DecompressionBombError as error:
            raise too_many_pixels(self.name) from error
        except (OSError, SyntaxError, ValueError, TypeError, EOFError, RuntimeError) as error:
            raise StudyError(
                f"{self.name} is cut off, damaged or locked ({first_line(error)}). Save it again."
            ) from error

    def count(self) -> int:
        with self.opened() as (_, count):
            return count

    def page(self, number: int = 1) -> Image.Image:
        with self.opened(number) as (page, _):
            if isinstance(page, Image.Image):
                return checked(page, self.name)
            if min(page.get_size()) <= 0:
                raise StudyError(f"{self.name} shows nothing on page {number}, whose crop box lies off it. Uncrop it.")
            return page.render(scale=scale_of(page, MAX_PIXELS)).to_pil().convert("RGB")

    def view(self, number: int = 1, may_turn: bool = True) -> View:
        picture = self.page(number)
        with self.opened(number) as (page, _):
            known, turn = (
                ([], 0) if isinstance(page, Image.Image) else visible_words(page, picture, scale_of(page, MAX_PIXELS))
            )
        return View(picture, known, turn, may_turn)


def is_pdf(content: bytes) -> bool:
    """Junk may stand before a PDF's mark, and a picture's comment may hold the mark."""
    return b"%PDF-" in content[:1024] and not filetype.is_image(content)


def checked(image: Image.Image, name: str) -> Image.Image:
    if math.prod(stretched(image.size, pixel_height(image))) > MAX_PIXELS:
        raise too_many_pixels(name)
    return as_viewed(image)


def open_document(path: Path) -> Document:
    try:
        check_bytes(on_disk(path).stat().st_size, str(path))
        return Document(on_disk(path).read_bytes(), str(path))
    except OSError as error:
        raise StudyError(f"{path} cannot be read ({error.strerror}). Check the path.") from error


def open_page(path: Path, number: int = 1) -> Image.Image:
    return open_document(path).page(number)


@dataclass(frozen=True)
class PageFile:
    """A page that is read only when it is needed."""

    path: Path
    number: int = 1
    may_turn: bool = False  # a published set's pages stay as they are, since its boxes lie on them

    def __call__(self) -> Image.Image:
        return self.view().picture.copy() if self.may_turn else open_page(self.path, self.number)

    def view(self) -> View:
        return viewed(self, content_hash(self.path))

    def words(self) -> tuple[Word, ...]:
        return self.view().words


@lru_cache(maxsize=16)
def viewed(file: PageFile, content: str) -> View:
    return open_document(file.path).view(file.number, file.may_turn)
