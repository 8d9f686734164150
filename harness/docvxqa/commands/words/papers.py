"""Generated receipts and invoices, as words with boxes. Every name and figure on them is made up."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from random import Random

from vxqa.example import Word

GOODS = (
    "milk", "bread", "apples", "coffee", "tea", "rice", "soap", "batteries", "butter", "cheese", "eggs", "juice",
    "pasta", "onions", "candles", "towels", "screws", "paint", "gloves", "lamp", "cable", "toner", "folders", "pens",
    "stapler", "chair", "filter", "valve", "sandwich", "salad", "soup", "water", "repair", "cleaning", "delivery",
)  # fmt: skip
TRADES = ("Market", "Bakery", "Hardware", "Pharmacy", "Books", "Cafe", "Supplies", "Ltd", "& Sons", "Foods", "Store")
FILLER = (
    "Thank you for your visit", "Please keep this receipt", "Payment is due within 30 days", "All prices include tax",
    "Returns within 14 days", "Open daily 8:00 - 20:00", "Customer copy", "Page 1 of 1", "See you soon",
    "Please quote the number above in all letters", "Goods remain our property until paid in full",
)  # fmt: skip
DATES = ("%d/%m/%Y", "%m/%d/%y", "%Y-%m-%d", "%d %B %Y", "%b %d, %Y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y")
ASKS = ("What is the {}?", "What is the {}?", "What was the {}?", "what is the {}", "Give the {}.", "{}?")
# For each fact: the labels that a page may give it, and what people call it or ask.
FACTS = {
    "date": ("Date|Date|Invoice date|Issued|Date of issue", "date|date|When was it issued?|What date is on it?"),
    "due": ("Due date|Pay by|Due|Payment due", "due date|When is payment due?|When must it be paid?"),
    "time": ("Time", "time|At what time?"),
    "number": ("Invoice number|Invoice no.|Receipt #|No.|Receipt no", "invoice number|receipt number|number"),
    "order": ("Order|Order no.|PO number|Reference", "order number|reference"),
    "account": ("Account|Account no.|Customer ID", "account number|account"),
    "customer": ("Bill to|Customer|Sold to|To|Client", "customer|Who is the customer?|Who is it billed to?"),
    "cashier": ("Cashier|Served by|Clerk", "cashier|Who was the cashier?"),
    "phone": ("Tel|Phone|Telephone", "phone number|telephone number"),
    "place": ("Destination|Ship to|City|Location", "destination|city|Where is it going?"),
    "subtotal": ("Subtotal|Sub total|Net|Net amount", "subtotal|net amount|amount before tax"),
    "tax": ("Tax|VAT|Sales tax|Tax (10%)|GST|VAT 20%", "tax|tax amount|How much is the tax?|VAT"),
    "total": (
        "Total|Total|Total due|Amount due|Grand total|Balance due|To pay",
        "total|total|total amount|total due|amount due|How much is the total?|How much was paid in total?",
    ),
    "cash": ("Cash|Tendered", "cash amount|How much cash was given?"),
    "change": ("Change|Change due", "change|How much change was given?"),
}


@dataclass
class Paper:
    rng: Random
    lines: list[Sequence[str]] = field(default_factory=list)  # each line's phrases
    asked: list[tuple[str, str, list[str]]] = field(default_factory=list)  # question, answer, evidence
    facts: set[str] = field(default_factory=set)

    def ask(self, names: str, answer: str, *context: str) -> None:
        name = self.rng.choice(names.split("|"))
        question = name if name.endswith("?") else self.rng.choice(ASKS).format(name)
        self.asked.append((question, answer, [answer, *context]))

    def fact(self, name: str, value: str, colon: str, capitals: bool, labelled: bool = True) -> list[str]:
        self.facts.add(name)
        labels, names = FACTS[name]
        label = self.rng.choice(labels.split("|"))
        shown = (label.upper() if capitals else label) + colon
        self.ask(names if self.rng.random() < 0.75 or not labelled else label.lower(), value, shown)
        return [value] if not labelled else [shown, value] if self.rng.random() < 0.6 else [f"{shown} {value}"]

    def words(self) -> tuple[list[Word], list[str]]:
        """And each word's phrase."""
        words, phrases = [], []
        for row, line in enumerate(self.lines):
            x = 0
            for phrase in line:
                for text in phrase.split():
                    words.append(Word(text, (x / 200, row / 80, (x + len(text)) / 200, (row + 0.7) / 80)))
                    phrases.append(phrase)
                    x += len(text) + 1
                x += 6
        return words, phrases


def name(rng: Random) -> str:
    syllables = [rng.choice("bcdfghklmnprstvw") + rng.choice("aeiou") for _ in range(rng.randint(1, 2))]
    return ("".join(syllables) + rng.choice(["n", "r", "ton", "field", "ley", "s", "wood", "k"])).title()


def random_paper(rng: Random, most_items: int = 9) -> Paper:
    paper, day = Paper(rng), date(1995, 1, 1) + timedelta(rng.randrange(12000))
    style, dates = (rng.choice([":", ":", ""]), rng.random() < 0.35), rng.choice(DATES)
    price = rng.choice(["{:.2f}", "{:.2f}", "${:,.2f}", "€{:.2f}", "£{:,.2f}", "{:.2f} EUR"]).format
    shop = f"{name(rng)} {rng.choice(TRADES)}"
    shop, street = shop.upper() if rng.random() < 0.5 else shop, f"{rng.randint(1, 300)} {name(rng)} Street"
    paper.lines += [[shop, *rng.choice([[], [], ["INVOICE"], ["RECEIPT"]])], [street]]
    paper.ask("name of the shop|store|company name|Who issued it?|Which shop is it from?|seller", shop)
    paper.ask("address", street)
    values = {
        "due": (day + timedelta(30)).strftime(dates),
        "time": f"{rng.randint(7, 21):02}:{rng.randint(0, 59):02}",
        **{
            key: rng.choice(["", "", "INV-", "A", "20-"]) + str(rng.randint(100, 99999))
            for key in ("number", "order", "account")
        },
        "customer": f"{name(rng)} {rng.choice(TRADES)}",
        "cashier": name(rng),
        "place": name(rng),
        "phone": f"555-{rng.randint(100, 199):04}",
    }
    values = dict(rng.sample(list(values.items()), rng.randint(1, 6))) | {"date": day.strftime(dates)}
    facts = [
        paper.fact(key, values[key], *style, labelled=key not in ("date", "time") or rng.random() < 0.7)
        for key in rng.sample(list(values), len(values))
    ]
    across = rng.choice([1, 1, 2])
    facts = [sum(facts[start : start + across], []) for start in range(0, len(facts), across)]
    above = rng.choice([len(facts), len(facts), rng.randint(0, len(facts))])
    paper.lines += facts[:above]
    table, net, scale = rng.random() < 0.5, 0.0, rng.choice([10, 10, 300])
    if table:
        paper.lines.append(["Item", "Quantity", "Unit price", "Amount"])
    for turn, item in enumerate(rng.sample(GOODS, rng.randint(1, most_items))):
        count, each = rng.randint(1, 12) if table else 1, round(rng.uniform(0.3, scale), 2)
        shown, net = item.upper() if style[1] else item.title(), net + count * each
        paper.lines.append([shown, *([str(count), price(each)] if table else []), price(count * each)])
        if turn == 0:
            paper.ask(f"amount for {item}|How much was the {item}?", price(count * each), shown)
        if turn == 1 and table:
            paper.ask(f"quantity of {item}|How many {item}?", str(count), shown, "Quantity")
    total = net + (tax := round(net * rng.choice([0.05, 0.1, 0.2]), 2))
    cash = 10 * (total // 10 + 1)
    sums = ({"subtotal": net, "tax": tax} if rng.random() < 0.75 else {}) | {"total": total}
    sums |= {"cash": cash, "change": cash - total} if rng.random() < 0.4 else {}
    paper.lines += [paper.fact(key, price(value), *style) for key, value in sums.items()]
    paper.lines += facts[above:] + [[text] for text in rng.sample(FILLER, rng.randint(0, 3))]
    return paper
