"""The pages that the report's explorer shows. For real data this file is never published."""

import base64
import io
import json
from collections.abc import Sequence

import numpy as np
from vxqa.example import Example

LONGEST = 700  # pixels


def sample_pages(examples: Sequence[Example]) -> bytes:
    pictures, questions = {}, {}
    for example in examples:
        if (name := f"{example.dataset}/{example.page_id}") not in pictures:
            (page := example.load_page().convert("L")).thumbnail((LONGEST, LONGEST))
            page.save(buffer := io.BytesIO(), "WEBP", quality=60)
            source = "data:image/webp;base64," + base64.b64encode(buffer.getvalue()).decode()
            pictures[name] = {"source": source, "size": page.size}
        about = {
            "question": example.question,
            "gold": example.gold,
            "evidence": np.round(example.evidence_boxes, 4).tolist(),
        }
        questions[example.key] = about | {"page": name}
    return json.dumps({"pictures": pictures, "questions": questions}, ensure_ascii=False).encode()
