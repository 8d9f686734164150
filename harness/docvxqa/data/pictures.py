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


def as_viewed(image: Image.Image) -> Image.Image:
    across, down = (float(dots) for dots in image.info.get("dpi", (1, 1)))
    turned = image.getexif().get(ORIENTATION) in (5, 6, 7, 8)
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
    # A fax has oblong pixels. No device has more oblong ones than these, so other figures are false.
    if across > 0 and down > 0 and 1.05 < max(ratio := down / across if turned else across / down, 1 / ratio) < 4.5:
        return picture.resize((round(picture.width / min(ratio, 1)), round(picture.height * max(ratio, 1))))
    return picture
