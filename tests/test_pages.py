import io

import numpy as np
import pytest
from docvxqa.core.errors import StudyError
from docvxqa.data import pages
from docvxqa.data.pages import open_page
from PIL import Image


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


KINDS = {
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


def test_pages_past_the_limits_are_refused(tmp_path):
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    Image.new("1", (100, 100)).save(tmp_path / "poster.pdf", resolution=1)
    with (tmp_path / "heavy.png").open("wb") as file:
        file.truncate(pages.MAX_BYTES + 1)
    for name, cause in {
        "huge.png": "80 million pixels",
        "poster.pdf": "80 million pixels",
        "heavy.png": "100 MB",
    }.items():
        with pytest.raises(StudyError, match=cause):
            open_page(tmp_path / name)
