"""Whether two answers give the same value, however each is worded."""

import re

TOKEN = re.compile(r"(?:(?<!\w)-)?\d+(?:[.,]\d+)*|[^\W\d]+|[$€£¥₹%<>]")
CURRENCIES = set("$€£¥₹")
FILLER = {"the", "it", "its", "this", "that", "is", "are", "was", "were", "of", "for", "on", "to", "comes", "answer"}


def without_footnote(answer: str) -> str:
    """A raised number after a sum of money is a footnote's mark. After any other number it may be a power."""
    return re.sub(r"([$€£¥₹] ?-?\d[\d.,]*) ?[⁰¹²³⁴-⁹]+", r"\1", answer)


def spelt_alike(token: str) -> str:
    """$1,023.00 is $1023. Any other point stays, since it may mark thousands."""
    is_english = re.fullmatch(r"-?(\d{1,3}(,\d{3})+|\d+)(\.\d+)?", token)
    return token.replace(",", "").removesuffix(".00") if is_english else token


def tokens_of(text: str) -> list[str]:
    signed = re.sub(r"-([$€£¥₹])", r"\1-", text.casefold().replace("−", "-"))
    return [spelt_alike(token) for token in TOKEN.findall(signed) if token not in FILLER]


def same_value(first: str, second: str, question: str) -> bool:
    """Words that repeat the question say nothing new, unless they are all that an answer has."""
    one, other, asked = tokens_of(first), tokens_of(second), set(tokens_of(question))
    if len(CURRENCIES & {*one, *other}) > 1:
        return one == other
    one, other = ([token for token in tokens if token not in CURRENCIES] for tokens in (one, other))
    news = [[token for token in tokens if token not in asked] or tokens for tokens in (one, other)]
    return news[0] == news[1] != []
