"""Draws the sample pages: `python -m docvxqa.commands.samples samples`. Every name and figure on them is made up."""

import sys
from pathlib import Path

import matplotlib
from docvxqa.core.folders import shipped_run
from docvxqa.data.generated import generated_examples
from docvxqa.data.receipts import generated_receipts
from docvxqa.experiment.explainers import docvxqa
from docvxqa.experiment.rivals import attention_row
from docvxqa.experiment.runs import load_run
from docvxqa.experiment.user_explainers import from_function
from docvxqa.models.loading import load_reader
from docvxqa.show.drawing import contact_sheet, veiled
from docvxqa.store.profiles import load_settings
from PIL import Image, ImageDraw, ImageFont
from vxqa.baselines import from_reader
from vxqa.evaluate import Rules, Selection, answer_masked, select

FONTS = Path(matplotlib.get_data_path(), "fonts/ttf")
PAPER, INK, TINT, LEFT, RIGHT = (1240, 1600), "#1d2430", "#e6ebf2", 100, 1140


def font(size: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(FONTS / ("DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"), size)


def letterhead(sender: str, title: str, footer: str) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    page = Image.new("RGB", PAPER, "white")
    pen = ImageDraw.Draw(page)
    pen.text((LEFT, 100), sender, INK, font(38, bold=True))
    pen.text((LEFT, 155), "14 Example Street, Sampletown", INK, font(24))
    pen.text((RIGHT, 100), title, INK, font(42, bold=True), anchor="ra")
    pen.line((LEFT, 215, RIGHT, 215), INK, 3)
    pen.text((LEFT, 1470), footer, INK, font(22))
    return page, pen


def fields(pen: ImageDraw.ImageDraw, x: int, y: int, values: dict[str, str], gap: int = 250) -> None:
    for line, (key, value) in enumerate(values.items()):
        pen.text((x, y + 54 * line), f"{key}:", INK, font(27, bold=True))
        pen.text((x + gap, y + 54 * line), value, INK, font(27))


def table(pen: ImageDraw.ImageDraw, top: int, rows: list[tuple[str, ...]]) -> None:
    """The first row holds the headings; all columns but the first hold figures."""
    pen.rectangle((LEFT, top, RIGHT, top + 62), TINT)
    for line, (name, *figures) in enumerate(rows):
        y, face = top + 66 * line + 15, font(27, bold=line == 0)
        pen.text((LEFT + 15, y), name, INK, face)
        for place, figure in enumerate(reversed(figures)):
            pen.text((RIGHT - 15 - 215 * place, y), figure, INK, face, anchor="ra")
        pen.line((LEFT, y + 48, RIGHT, y + 48), "#aab2bf")


def invoice() -> Image.Image:
    page, pen = letterhead(
        "Example Office Supply", "INVOICE", "Payment is due within 30 days. This is a generated sample."
    )
    fields(
        pen,
        LEFT,
        270,
        {"Invoice number": "INV-20418", "Invoice date": "12 March 2025", "Due date": "11 April 2025"},
        270,
    )
    fields(pen, 680, 270, {"Bill to": "Sample Library", "Order": "PO-7731", "Account": "55-0192"}, 170)
    items = [
        ("Desk lamp", 4, 38.5),
        ("Printer paper, box", 12, 24.0),
        ("Whiteboard", 2, 115.0),
        ("Toner cartridge", 3, 86.0),
    ]
    lines = [(name, str(count), f"${price:,.2f}", f"${count * price:,.2f}") for name, count, price in items]
    table(pen, 520, [("Item", "Quantity", "Unit price", "Amount"), *lines])
    net = sum(count * price for _, count, price in items)
    fields(
        pen, 740, 930, {"Subtotal": f"${net:,.2f}", "Tax (10%)": f"${net / 10:,.2f}", "Total due": f"${net * 1.1:,.2f}"}
    )
    return page


def travel_claim() -> Image.Image:
    page, pen = letterhead("Example Institute", "TRAVEL CLAIM", "Attach all receipts. This is a generated sample.")
    trip = {
        "Claimant": "Sample Survey Team",
        "Department": "Hydrology",
        "Destination": "Lisbon",
        "Departure": "3 June 2025",
    }
    fields(pen, LEFT, 270, trip | {"Return": "6 June 2025", "Cost centre": "4410"})
    costs = [("Train", 180, 164), ("Hotel", 390, 412), ("Meals", 150, 127), ("Conference fee", 250, 250)]
    costs.append(("Total", sum(cost[1] for cost in costs), sum(cost[2] for cost in costs)))
    table(
        pen,
        680,
        [("Expense", "Budget", "Spent"), *((name, f"€{budget}", f"€{spent}") for name, budget, spent in costs)],
    )
    fields(pen, LEFT, 1180, {"Approved on": "18 June 2025"})
    return page


def explained_receipt(area: float = 0.1) -> Image.Image:
    """The first validation receipt on which the mask keeps the answer right and attention does not, three times."""
    run, base = load_run(shipped_run("main")), load_reader(load_settings("main").reader)
    explainers = {"DocVXQA's mask": docvxqa(run), "Attention": from_reader("raw-attention", base)}
    explainers["Attention with its row"] = from_function(attention_row, "attention-row", base)
    for example in generated_receipts("validation", 100):
        batch, pictures, right = base.prepare([example]), {}, []
        for name, explainer in explainers.items():
            ((_, kept),) = select(batch, explainer.maps(batch), explainer, [Selection(area=area)], Rules(), base)
            (answer,) = answer_masked(base, batch, [(0, kept)], per_pass=1)
            title = f"{name}: the model answers {answer}" if answer else f"{name}: the model gives no answer"
            pictures[title] = veiled(example.load_page(), batch.grids[0], batch.grids[0].page(kept), longest=448)
            right.append(answer == example.gold)
        if right[0] and not right[1]:
            break
    sheet = contact_sheet(pictures, columns=1)
    page = Image.new("RGB", (sheet.width + 10, sheet.height + 44), "white")
    ImageDraw.Draw(page).text((10, 10), example.question, INK, font(17, bold=True))
    page.paste(sheet, (10, 38))
    return page


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    invoice().save(folder / "invoice.png", optimize=True)
    travel_claim().save(folder / "travel-claim.pdf", resolution=150)
    generated_examples("invoices", "validation", 1)[0].load_page().save(folder / "mini-invoice.png")
    generated_receipts("validation", 1)[0].load_page().save(folder / "receipt.png")
    explained_receipt().save(folder / "receipt-explained.png", optimize=True)
