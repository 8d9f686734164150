"""A PDF page's picture."""

import pypdfium2

DPI = 150
TOO_SMALL, SUITABLE = 700, 1650  # pixels along a page; the second is a letter's height at that resolution


def scale_of(page: pypdfium2.PdfPage, most_pixels: int) -> float:
    """Some files' units are not points, so a page that would come out tiny or huge is drawn at a letter's size."""
    width, height = (side * DPI / 72 for side in page.get_size())
    longest = wanted = max(width, height)
    if width * height > most_pixels:
        wanted = 2 * SUITABLE
    elif longest < TOO_SMALL:  # a scan gains nothing from more pixels than it has
        parts = list(page.get_objects())
        own = [max(part.get_px_size()) if isinstance(part, pypdfium2.PdfImage) else SUITABLE for part in parts]
        wanted = max(longest, min(max(own, default=0), 2 * SUITABLE))
    return DPI / 72 * wanted / longest
