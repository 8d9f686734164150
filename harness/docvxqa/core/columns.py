"""The columns of the rows, of which there is one for each question, arm and seed."""

ARM = ["dataset", "method", "setting", "judge"]
METRICS = ["accuracy", "anls", "pixel_ratio"]
COLUMNS = [*ARM, "seed", "question_id", "document_id", "prediction", *METRICS]
SELECTION = ["threshold", "cut", "area", "k"]  # what `setting` shows, as numbers
OTHERS = [
    "survives", "no_answer", "answer_recall", "context_recall", "iou", "pointing", "ink_kept", "constant_map",
    "patch_budget", "kept", "box_rule", "scored_by", "paper_dataset", "deciding",
]  # fmt: skip
QUESTION = ["dataset", "question_id", "document_id"]
MATCHED = "matched-area"  # the `setting` of a mask that is cut so as to keep the prior's mean area
MATCHED_TO_MASK = "mask-area"  # and of a baseline that is cut so as to keep that of the mask's headline row
