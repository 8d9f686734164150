"""A picture as a viewer shows it: upright, in its true proportions, on white, in 8-bit colour."""

import numpy as np
from PIL import ExifTags, Image, ImageOps

ORIENTATION, PHOTOMETRIC = ExifTags.Base.Orientation, ExifTags.Base.PhotometricInterpretation


def eight_bit(image: Image.Image, white_is_zero: bool) -> Image.Image:
    """Pillow would clip deep samples. Few files say where white is, so it is the least depth that holds them all."""
    values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
    values -= min(values.min(), 0)
    if image.mode == "F":
        grey = values * 255 / (values.max() or 1) + 0.5
    else:
        grey = values * 256 / 2 ** max(int(values.max()).bit_length(), 1)
    return Image.fromarray((255 - grey if white_is_zero else grey).clip(0, 255).astype(np.uint8))


def pixel_height(image: Image.Image) -> float:
    """In a pixel's widths. A fax has oblong ones. No device has more oblong ones than these, so others are false."""
    across, down = (float(dots) for dots in image.info.get("dpi", (1, 1)))
    is_oblong = across > 0 and down > 0 and 1.05 < max(across / down, down / across) < 4.5
    return across / down if is_oblong else 1


def stretched(size: tuple[int, int], stretch: float) -> tuple[int, int]:
    return round(size[0] / min(stretch, 1)), round(size[1] * max(stretch, 1))


def as_viewed(image: Image.Image) -> Image.Image:
    is_turned = image.getexif().get(ORIENTATION) in (5, 6, 7, 8)
    stretch = 1 / pixel_height(image) if is_turned else pixel_height(image)
    image.load()  # which already turns a TIFF
    tags, picture = image.getexif(), image
    if image.mode.startswith(("I", "F")):
        picture = eight_bit(image, white_is_zero=tags.get(PHOTOMETRIC) == 0)
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    picture = picture.convert("RGB")
    picture.info = {}  # Pillow would write all tags out again, and fail on any that is mistyped
    picture.getexif()[ORIENTATION] = tags.get(ORIENTATION, 1)
    picture = ImageOps.exif_transpose(picture)
    return picture if stretch == 1 else picture.resize(stretched(picture.size, stretch))
