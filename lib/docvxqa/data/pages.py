"""Opens a page as a viewer shows it: upright, on white, in 8-bit colour."""

import io
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pypdfium2
from docvxqa.core.errors import StudyError, first_line
from PIL import Image, ImageOps, UnidentifiedImageError

MAX_BYTES, MAX_PIXELS = 100_000_000, 80_000_000
PDF_DPI = 150


def open_page(path: Path, number: int = 1) -> Image.Image:
    try:
        check_bytes(path.stat().st_size, str(path))
        content = path.read_bytes()
    except OSError as error:
        raise StudyError(f"{path} cannot be read ({error.strerror}). Check the path.") from error
    return decode_page(content, str(path), number)


def decode_page(content: bytes, name: str, number: int = 1) -> Image.Image:
    """Page `number`, counted from 1, of an image or a PDF."""
    check_bytes(len(content), name)
    try:
        with warnings.catch_warnings(action="ignore"):  # Pillow warns of what the limits here refuse
            return (render_pdf if b"%PDF-" in content[:1024] else decode_image)(content, name, number)
    except UnidentifiedImageError as error:
        raise StudyError(f"{name} is not an image or a PDF. Save it as PNG, JPEG, TIFF or PDF.") from error
    except Image.DecompressionBombError as error:
        raise too_many_pixels(name) from error
    except (OSError, SyntaxError, ValueError, TypeError, EOFError, pypdfium2.PdfiumError) as error:
        raise StudyError(f"{name} is cut off, damaged or locked ({first_line(error)}). Save it again.") from error


def render_pdf(content: bytes, name: str, number: int) -> Image.Image:
    with pypdfium2.PdfDocument(content) as pdf:
        check_number(number, len(pdf), name)
        pdf.init_forms()  # or filled-in fields stay empty
        page, scale = pdf[number - 1], PDF_DPI / 72
        if page.get_width() * page.get_height() * scale**2 > MAX_PIXELS:
            raise too_many_pixels(name)
        return page.render(scale=scale).to_pil().convert("RGB")


def decode_image(content: bytes, name: str, number: int) -> Image.Image:
    image = Image.open(io.BytesIO(content))
    check_number(number, getattr(image, "n_frames", 1), name)
    image.seek(number - 1)
    if image.width * image.height > MAX_PIXELS:
        raise too_many_pixels(name)
    return as_viewed(image)


def as_viewed(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white instead of scaling it
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def check_bytes(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise StudyError(f"{name} is larger than {MAX_BYTES // 10**6} MB. Save the one page on its own.")


def check_number(number: int, count: int, name: str) -> None:
    if not 1 <= number <= count:
        raise StudyError(f"{name} has no page {number}. Choose one from 1 to {count}.")


def too_many_pixels(name: str) -> StudyError:
    return StudyError(f"{name} has more than {MAX_PIXELS // 10**6} million pixels. Scale it down.")


@dataclass(frozen=True)
class PageFile:
    """A page that is read only when it is needed."""

    path: Path

    def __call__(self) -> Image.Image:
        return open_page(self.path)
