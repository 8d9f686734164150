"""What a generated shop prints on a receipt. It has what makes real ones hard to read.

Each total has several names, in English and in Indonesian. Words are misprinted, an amount often stands twice, and
counts, unit prices and some whole lines answer nothing.
"""

import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from random import Random

from docvxqa.data.receipt_questions import CARD, CASH, CHANGE, DISCOUNT, ITEM, SERVICE, SUBTOTAL, TAX, TOTAL
from docvxqa.data.typeset import Printed

NAMES = {  # a name that is listed twice is printed twice as often
    TOTAL: "total|total|total|total|total|grand total|grand total|grandtotal|tl|due|total sales|amount due|net total",
    SUBTOTAL: "subtotal|subtotal|subtotal|sub total|sub total|subttl|net sales|sub-total",
    TAX: "tax|tax|tax 10%|pb1|pb1 10%|pb-1 10%|restaurant tax|pajak|pajak resto|ppn|vat",
    SERVICE: "service|service charge|service charge 5%|svc chg 6%|svc|service 7%",
    DISCOUNT: "discount|disc|discount 10%|promo|diskon",
    CASH: "cash|cash|cash|cash|tunai|tunai|cash(idr)|cash tendered|pay cash|tendered|bayar",
    CHANGE: "change|change|change|changed|change due|kembali|kembali|kembalian|cg",
    CARD: "card|card payment|debit|debit card|bca|credit card|visa|bca debit",
}
RARE_NAMES = {  # kept out of pretraining: a real till, too, may print a name that the model has never met
    TOTAL: "to pay|payable|jumlah",
    SUBTOTAL: "goods|sum",
    TAX: "gst|levy",
    SERVICE: "gratuity|tip",
    DISCOUNT: "voucher|rebate",
    CASH: "received|paid",
    CHANGE: "balance|returned",
    CARD: "amex|maestro",
}
COUNTERS = ("items", "qty", "total item", "total qty", "rounding", "table", "guests", "pembulatan")
GOODS = {  # each with the words that may stand before it
    "iced hot lemon mint green jasmine peach": "tea soda punch cooler",
    "iced hot vanilla caramel large small": "latte coffee mocha cocoa espresso",
    "mango orange melon guava apple avocado": "juice smoothie sorbet pudding tart",
    "chicken beef prawn tofu lamb duck veggie": "soup curry satay noodles burger salad wrap rice",
    "cheese almond banana raisin honey butter": "toast muffin waffle bagel pancake scone donut",
}
STYLES = ("spicy", "fresh", "house", "mini", "jumbo", "double")
SHOPS = ("lotus corner harbour garden sunrise bamboo market", "cafe bakery kitchen diner bistro")
REMARKS = ("no ice", "less sugar", "take away", "extra sauce")
Words = tuple[Printed, ...]
Naming = Callable[[Random, int], list[list[str]]]  # gives the words of this many goods' names


@dataclass(frozen=True)
class Entry:
    """A line of a receipt. One with a `kind` can be asked about, and its `value` is the answer."""

    kind: str = ""
    before: Words = ()
    label: Words = ()
    after: Words = ()
    value: Words = ()  # one word, or none
    breaks: bool = False  # what follows the label stands on the next line

    def lines(self) -> list[Words]:
        start, end = self.before + self.label, self.after + self.value
        return [start, end] if self.breaks else [start + end]


def printed(words: list[str], across: float) -> Words:
    return tuple(Printed(word, across) for word in words)


def with_rare_name(entry: Entry, rng: Random, share: float) -> Entry:
    if entry.kind not in RARE_NAMES or rng.random() >= share:
        return entry
    name, first = rng.choice(RARE_NAMES[entry.kind].split("|")), entry.label[0]
    return replace(entry, label=printed((name.upper() if first.text.isupper() else name.title()).split(), first.across))


def real_names(rng: Random, count: int) -> list[list[str]]:
    goods = [(before.split(), good) for before, some in GOODS.items() for good in some.split()]
    names = [[rng.choice(STYLES), rng.choice(before), good] for before, good in rng.sample(goods, count)]
    return [name[-rng.choice([1, 2, 2, 2, 2, 3]) :] for name in names]


def random_word(rng: Random) -> str:
    length = rng.choice([2, 3, 3, 4, 4, 4, 5, 5, 6, 6, 7, 8, 10])
    return "".join(rng.choice("aeiou" if rng.random() < 0.4 else string.ascii_lowercase) for _ in range(length))


def random_names(rng: Random, count: int) -> list[list[str]]:
    """For pretraining: a model must match these, and cannot recall them. As on a menu, some share words."""
    common = [random_word(rng) for _ in range(3)]
    names = []
    for _ in range(count):
        more = rng.choice([0, 1, 1, 1, 2, 2, 3])
        words = [rng.choice(common) if rng.random() < 0.2 else random_word(rng) for _ in range(more)]
        words.insert(rng.randint(0, more), random_word(rng))
        names.append(words)
    return names


class Till:
    """The habits of one shop's till."""

    def __init__(self, rng: Random, misprints: float) -> None:
        self.rng, self.misprints = rng, misprints
        self.point = rng.choice([",", ",", ",", ".", ".", ""])
        self.cents = rng.choice([""] * 14 + [".00", ",00"])
        self.currency = rng.choice([""] * 12 + ["Rp", "Rp."])
        self.case = rng.choice([str.upper, str.upper, str.title])
        self.colon = rng.choice([""] * 5 + [":"])
        self.left, self.right = rng.choice([0.0, 0.0, 0.2, 0.35]), rng.uniform(0.55, 0.95)
        self.layout = rng.choice(["plain", "count", "count", "count after", "unit price", "two lines"])

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def misprinted(self, word: str, share: float) -> str:
        if len(word) < 3 or not self.chance(share):
            return word
        place = self.rng.randrange(len(word))
        wrong = self.rng.choice([self.rng.choice(string.ascii_uppercase), self.rng.choice("Il1O0.:"), ""])
        return word[:place] + wrong + word[place + 1 :]

    def money(self, amount: int) -> str:
        return self.currency + f"{amount:,}".replace(",", self.point) + self.cents

    def words(self, text: str, across: float) -> Words:
        return printed(self.case(text).split(), across)

    def item(self, name: list[str], count: int, unit: int) -> Entry:
        label, price = self.words(" ".join(name), 0), printed([self.money(count * unit)], self.right)
        number = self.rng.choice(["{}", "{}", "{}x"]).format(count)
        each = printed([self.rng.choice(["", "@"]) + self.money(unit)], 0.45)
        before, after = {
            "plain": ((), ()),
            "count": (printed([number], 0), ()),
            "count after": ((), printed([number], 0.6)),
        }.get(self.layout, ((), printed([number], 0) + each))
        breaks = self.layout == "two lines"
        return Entry("" if breaks else ITEM, before, label, after, price, breaks)

    def total(self, kind: str, amount: int) -> Entry:
        name = self.rng.choice(NAMES[kind].split("|")) + self.colon
        label = self.words(" ".join(self.misprinted(word, self.misprints) for word in name.split()), self.left)
        minus = "-" if kind == DISCOUNT and self.chance(0.5) else ""
        text = self.misprinted(minus + self.money(amount), self.misprints / 8)
        value = printed([text], self.right - 0.15 * self.chance(self.misprints / 2))
        after = printed([self.rng.choice([":", "Rp", "Rp."])], self.right - 0.15) if self.chance(0.08) else ()
        return Entry(kind, (), label, after, value, breaks=self.chance(self.misprints / 8))

    def counter(self) -> Entry:
        value = printed([str(self.rng.randint(0, 12))], self.rng.choice([0.3, self.right]))
        return Entry(label=self.words(self.rng.choice(COUNTERS), self.left), value=value)

    def amounts(self, subtotal: int) -> Iterator[tuple[str, int]]:
        if self.chance(0.65):
            yield SUBTOTAL, subtotal
        total = subtotal
        for kind, percent, share in ((DISCOUNT, -15, 0.1), (SERVICE, self.rng.randint(5, 7), 0.17), (TAX, 10, 0.45)):
            if self.chance(share):
                yield kind, subtotal * abs(percent) // 100
                total += int(subtotal * percent / 100)
        yield TOTAL, total
        note = self.rng.choice([5000, 10000, 50000, 100000])
        paid = total if self.chance(0.25) else total + -total % note
        if self.chance(0.7):
            yield from ((CASH, paid), (CHANGE, paid - total))
        elif self.chance(0.6):
            yield CARD, total


def random_receipt(rng: Random, goods: int, naming: Naming, misprints: float, heading: bool) -> tuple[Entry, ...]:
    """`misprints` is the share of the totals' words that have a wrong letter."""
    till, subtotal = Till(rng, misprints), 0
    shop = " ".join(rng.choice(words.split()) for words in SHOPS)
    entries = [Entry(before=till.words(shop, 0.3))] if heading else []
    for name in naming(rng, goods):
        count, unit = rng.choice([1, 1, 1, 2, 3]), rng.randint(2, 120) * rng.choice([500, 1000, 1000, 909])
        entries.append(till.item(name, count, unit))
        subtotal += count * unit
        if till.chance(0.1):
            remark = rng.choice(REMARKS) if naming is real_names else " ".join(naming(rng, 1)[0])
            entries.append(Entry(before=till.words(remark, 0.2)))
    for kind, amount in till.amounts(subtotal):
        if till.chance(0.08):
            entries.append(till.counter())
        entries.append(till.total(kind, amount))
    return tuple(entries)
