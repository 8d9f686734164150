reader: {kind: words, model: words-adapter, max_patches: 400, max_answer_tokens: 16}
prior: {model: sentence-transformers/all-MiniLM-L6-v2, pages_per_file: 50, cells: 20, exact_amounts: true}
data:
  sets:
    cord: {train: 400, validation: 100}
