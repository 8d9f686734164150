"""Lines that run from right to left."""

import pytest
from docvxqa.data.lines import in_lines, words_in
from vxqa.example import Word


@pytest.mark.parametrize(
    "from_the_left, as_read",
    [
        ("הגליל מאפיית הלקוח: שם", "שם הלקוח: מאפיית הגליל"),
        ("412.50 2 المبلغ إجمالي", "إجمالي المبلغ 2 412.50"),
        ("Sold to הגליל מאפיית by post", "Sold to מאפיית הגליל by post"),
        ("Acme Ltd הספק שם", "שם הספק Acme Ltd"),
        ("Total due: $412.50", "Total due: $412.50"),
    ],
)
def test_words_come_in_reading_order(from_the_left, as_read):
    words = [Word(text, (0.1 * i, 0.1, 0.1 * i + 0.09, 0.12)) for i, text in enumerate(from_the_left.split())]
    assert [word.text for word in words_in(in_lines(words))] == as_read.split()
