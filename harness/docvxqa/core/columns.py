"""The columns of the rows, of which there is one for each question, arm and seed."""

ARM = ["dataset", "method", "setting", "judge"]
METRICS = ["accuracy", "anls", "pixel_ratio"]
COLUMNS = [*ARM, "seed", "question_id", "document_id", "prediction", *METRICS]
SELECTION = ["threshold", "cut", "area", "k"]  # what `setting` shows, as numbers
QUESTION = ["dataset", "question_id", "document_id"]
MATCHED = "matched-area"  # the `setting` of a mask that is cut so as to keep the prior's mean area
