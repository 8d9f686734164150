import io

import numpy as np
import pypdfium2
import pytest
import tiny
from docvxqa.commands.bench.workload import FONT
from docvxqa.core.errors import StudyError
from docvxqa.data import pages
from docvxqa.data.pages import open_document, open_page
from PIL import Image, ImageOps
from vxqa.patches import scaled_patches
from vxqa.postprocess import inked


def upright():
    """Wider than high, with a dark block at the top left and a grey one at the bottom right."""
    pixels = np.full((120, 200), 255, np.uint8)
    pixels[:40, :80], pixels[80:, 120:] = 0, 128
    return Image.fromarray(pixels)


def transparent(mode):
    ink = Image.eval(upright(), lambda grey: 255 - grey)
    return Image.merge("LA", [Image.new("L", ink.size, 0), ink]).convert(mode)


def rotated_by_exif(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    upright().rotate(90, expand=True).save(path, exif=exif)


def palette_with_transparency(path):
    image = Image.fromarray(np.asarray(upright()) // 127).convert("P")
    image.putpalette([0, 0, 0, 128, 128, 128, 0, 0, 0])
    image.save(path, transparency=2)


def with_a_mistyped_tag(path):
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "abc"
    damaged = exif.tobytes().replace(b"\x01\x0f\x00\x02", b"\x01\x1a\x00\x02")  # a resolution, as text
    assert damaged != exif.tobytes()
    upright().rotate(90, expand=True).save(path, exif=damaged)


def deep(dtype, white):
    return lambda path: Image.fromarray((np.asarray(upright()) / 255 * white).astype(dtype)).save(path)


KINDS = {
    "mistyped.jpg": with_a_mistyped_tag,
    "float.tif": deep(np.float32, 1),
    "float-255.tif": deep(np.float32, 255),
    "12-bit.png": deep(np.uint16, 4095),
    "32-bit.tif": deep(np.int32, 2**31 - 2**10),
    "fax.tif": lambda path: upright().resize((200, 60)).save(path, dpi=(200, 100)),
    "false-resolution.png": lambda path: upright().save(path, dpi=(300, 1)),
    "tiny-units.pdf": lambda path: upright().save(path, resolution=1500),
    "grey.png": lambda path: upright().save(path),
    "palette.gif": lambda path: upright().convert("P").save(path),
    "palette-transparent.png": palette_with_transparency,
    "cmyk.jpg": lambda path: upright().convert("CMYK").save(path),
    "16-bit.png": lambda path: Image.fromarray(np.asarray(upright()).astype(np.uint16) * 257).save(path),
    "16-bit.tif": lambda path: Image.fromarray((np.asarray(upright()).astype(np.uint16) * 257).astype(">u2")).save(
        path
    ),
    "transparent.png": lambda path: transparent("RGBA").save(path),
    "grey-transparent.png": lambda path: transparent("LA").save(path),
    "photo.jpg": rotated_by_exif,
    "rotated.tif": rotated_by_exif,
    "scan.pdf": lambda path: upright().save(path, resolution=150),
    "a pdf named.png": lambda path: upright().save(path, "PDF", resolution=150),
}


def assert_upright(page):
    assert page.mode == "RGB" and np.allclose(page.size, (200, 120), atol=1)
    assert np.abs(np.asarray(page.resize((200, 120)).convert("L"), float) - np.asarray(upright())).mean() < 3


@pytest.mark.parametrize("name", KINDS)
def test_a_page_opens_as_a_viewer_shows_it(tmp_path, name):
    KINDS[name](tmp_path / name)
    assert_upright(open_page(tmp_path / name))


def test_one_bit(tmp_path):
    bits = upright().point(lambda grey: 255 * (grey > 0))
    bits.convert("1").save(tmp_path / "fax.tif", compression="group4")
    assert open_page(tmp_path / "fax.tif").convert("L").tobytes() == bits.tobytes()


@pytest.mark.parametrize("name", ["two.tif", "two.pdf"])
def test_a_page_is_chosen_by_number(tmp_path, name):
    Image.new("L", (50, 50)).save(tmp_path / name, save_all=True, append_images=[upright()], resolution=150)
    assert_upright(open_page(tmp_path / name, 2))
    for number in (0, 3):
        with pytest.raises(StudyError, match=f"{name} has no page {number}. Choose one from 1 to 2"):
            open_page(tmp_path / name, number)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "PDF", "TIFF"])
def test_a_cut_off_file_is_named_in_one_line(tmp_path, kind):
    whole = io.BytesIO()
    Image.effect_noise((200, 120), 60).save(whole, kind)
    (tmp_path / "half").write_bytes(whole.getvalue()[:5000])
    with pytest.raises(StudyError, match=r"^\S*half is cut off[^\n]*$"):
        open_page(tmp_path / "half")


@pytest.mark.parametrize("content", [b"", b"Dear Sir,"])
def test_a_non_image_is_named(tmp_path, content):
    (tmp_path / "letter.png").write_bytes(content)
    with pytest.raises(StudyError, match="letter.png is not an image or a PDF"):
        open_page(tmp_path / "letter.png")


@pytest.mark.parametrize("name", ["missing.png", "."])
def test_a_path_that_is_no_file_is_named(tmp_path, name):
    with pytest.raises(StudyError, match="cannot be read"):
        open_page(tmp_path / name)


def test_a_known_format_that_is_no_page_is_named(tmp_path):
    (tmp_path / "letter").write_bytes(b"{\\rtf1 Dear Sir}")
    with pytest.raises(StudyError, match="letter is a RTF file"):
        open_page(tmp_path / "letter")


def test_a_phones_heic_is_handed_to_its_decoder(tmp_path):
    (tmp_path / "photo.heic").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    with pytest.raises(StudyError, match="HEIC|cut off"):
        open_page(tmp_path / "photo.heic")
    assert "HEIF" in Image.OPEN


@pytest.mark.parametrize("inches", [(0.12, 0.16), (8.5, 11), (170, 200)])
def test_a_pdf_is_drawn_at_a_size_that_suits_whatever_its_units(tmp_path, inches):
    page = open_page(tiny.pdf(tmp_path / "page.pdf", [["Total due"]], inches))
    assert 1600 < page.height < 3400 and page.width / page.height == pytest.approx(inches[0] / inches[1], abs=0.01)


@pytest.mark.parametrize("turn", [0, 90])
def test_a_text_layers_boxes_hold_the_ink(tmp_path, turn):
    with pypdfium2.PdfDocument(tiny.pdf(tmp_path / "page.pdf", [["Total due 482.50"]])) as pdf:
        pdf[0].set_rotation(turn), pdf[0].set_cropbox(20, 100, 500, 780), pdf.save(tmp_path / "shown.pdf")
    document = open_document(tmp_path / "shown.pdf")
    page, words = document.view().picture.convert("L"), document.view().words
    assert [word.text for word in words] == ["Total", "due", "482.50"] and page.getextrema()[0] < 50
    for word in words:
        page.paste(255, tuple(np.round(np.multiply(word.box, page.size * 2) + [-2, -2, 2, 2]).astype(int)))
    assert page.getextrema()[0] > 200


def test_the_papers_tint_is_no_ink():
    tinted = ImageOps.colorize(upright().resize((512, 512)).rotate(5, fillcolor=255), "navy", "#ffe9a8")
    colour, grey = (scaled_patches(page, "Why?", 256, FONT)[1][None] for page in (tinted, tinted.convert("L")))
    assert (inked(colour) != inked(grey)).mean() < 0.02 and 0 < inked(colour).mean() < 0.5


def test_pages_past_the_limits_are_refused(tmp_path):
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    Image.new("1", (6000, 4000)).save(tmp_path / "fax.tif", dpi=(400, 100), compression="group4")
    with (tmp_path / "heavy.png").open("wb") as file:
        file.truncate(pages.MAX_BYTES + 1)
    for name, cause in {
        "huge.png": "80 million pixels",
        "fax.tif": "80 million pixels as it is drawn",
        "heavy.png": "100 MB",
    }.items():
        with pytest.raises(StudyError, match=cause):
            open_page(tmp_path / name)


def test_a_crop_box_outside_the_page_is_named(tmp_path):
    with pypdfium2.PdfDocument(tiny.pdf(tmp_path / "page.pdf", [["Total due"]])) as pdf:
        pdf[0].set_cropbox(2000, 2000, 2500, 2700), pdf.save(tmp_path / "cropped.pdf")
    with pytest.raises(StudyError, match="cropped.pdf shows nothing on page 1, whose crop box lies off it"):
        open_page(tmp_path / "cropped.pdf")
