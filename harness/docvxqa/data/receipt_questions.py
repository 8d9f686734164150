"""What is asked of a receipt, be it real or generated. The kinds of total have CORD's names."""

from collections.abc import Sequence

ITEM = "item"
TOTALS = {  # by the kind of total, and never by what the receipt calls it
    "total.total_price": ("What is the total?", "How much is the total?", "What does it come to in total?"),
    "sub_total.subtotal_price": ("What is the subtotal?", "How much is the subtotal?", "What was the sub total?"),
    "sub_total.tax_price": ("What is the tax?", "How much tax was charged?", "How much is the tax?"),
    "sub_total.service_price": ("What is the service charge?", "How much was charged for service?"),
    "sub_total.discount_price": ("What is the discount?", "How much discount was given?"),
    "total.cashprice": ("How much cash was given?", "How much was paid in cash?", "What is the cash amount?"),
    "total.changeprice": ("What is the change?", "How much change was given?", "How much was the change?"),
    "total.creditcardprice": ("How much was paid by card?", "What was charged to the card?"),
}
TOTAL, SUBTOTAL, TAX, SERVICE, DISCOUNT, CASH, CHANGE, CARD = TOTALS
PRICES = ("How much was the {}?", "What did the {} cost?", "What was paid for the {}?")


def wordings(kind: str, label: str) -> Sequence[str]:
    return TOTALS.get(kind) or [wording.format(label.lower()) for wording in PRICES]
