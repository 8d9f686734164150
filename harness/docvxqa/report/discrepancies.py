"""What each discrepancy is, in words: what the paper describes, and what the released code does."""

import pandas as pd

DISCREPANCIES = {
    "decoder-frozen": ("The decoder is frozen", "It trains, unless a flag that is off by default is set"),
    "gamma-beta": ("γ = 0.5 weighs the prior and β = 5 minimality", "The same values weigh the opposite terms"),
    "gold-answer-mask": (
        "The mask comes from page and question",
        "At evaluation the head's input follows the gold answer",
    ),
    "no-zero-grad": ("AdamW steps", "Gradients pile up, since nothing clears them"),
    "matrix-l1": ("L1 adds up the mask's entries", "A matrix norm sees only the batch's largest mask"),
    "matrix-tv": ("Total variation adds up all neighbours", "A matrix norm sees only the worst column"),
    "masked-positions": ("The mask multiplies the image", "It also multiplies each patch's row and column id"),
    "header-masked": ("The mask covers the page", "In training it covers the question too"),
    "extra-answer-loss": ("The loss has three terms", "It has a fourth, the unmasked answer's loss, at weight 2"),
    "quantile-threshold": ("The mask is thresholded", "The threshold is a quantile, over header and padding too"),
    "box-ranking": ("The top k boxes are kept", "Every box near one of k attention peaks is kept"),
    "batch-background": ("Blank patches are dropped", "Blankness is measured across all pages of a batch"),
    "first-grid": ("Mask and prior are compared", "Every mask is first folded with the first page's grid"),
    "padded-labels": ("The loss is the answer's cross-entropy", "The padding after the answer is a target too"),
    "slot-batchnorm": ("The head is an MLP", "Its batch norm has one channel per patch slot"),
    "scorer": ("Accuracy and ANLS", "“none” never scores, and doubled spaces count as errors"),
    "ratio-padding": ("Pixel Ratio is a share of the page", "Padding slots count as page"),
    "header-ratio": ("The mask covers the page", "At evaluation its first row may count as header, and is then kept"),
    "answer-in-prior": ("", "The training target includes the gold answer's map"),
    "prior-script": ("", "The prior script imports a missing function, and writes no answer maps"),
    "missing-ratios": ("", "The loader needs a file of header sizes that nothing provides"),
    "lower-case": ("", "The target is one accepted answer, lower-cased and drawn at random"),
    "scheduler": ("", "The learning-rate schedule advances only late in an epoch, from the third epoch on"),
    "selection": ("", "The checkpoint is chosen on the split that is reported"),
    "unused-settings": ("", "A regularisation setting and the head's initialiser are never used"),
    "no-baselines": ("", "The baselines and the Donut model are not included"),
    "demo-answer": ("", "The saved demo answers differently on the page and on its explanation"),
    "table-mismatch": ("One result has two Pixel Ratios, in Tables 1 and 5", ""),
}


def described(checks: pd.DataFrame) -> pd.DataFrame:
    words = pd.DataFrame(DISCREPANCIES.values(), DISCREPANCIES.keys(), ["the paper", "the code"])
    return checks.join(words, on="id").fillna("")[["id", "the paper", "the code", "verdict", "source", "location"]]
