# A real encoder-decoder on real pages: flan-t5-small, which reads a page's words and not its pixels.
reader: {kind: words, model: words-adapter, max_patches: 1024, max_answer_tokens: 40, bf16: auto}
prior: {model: sentence-transformers/all-MiniLM-L6-v2, pages_per_file: 10, cells: 32}  # OCR words, not ColPali
data:
  sets:
    funsd: {train: 400, validation: null}  # taken in turn from all documents, so that long forms do not fill the training
train:
  seeds: [0, 1, 2]
  objectives: [S+M+TI]  # Table 2 trains its other two itself, so the other stages need not wait for them
  steps: 100
  warm_steps: 3000  # for Table 2's copy of the prior
  batch_size: 3
  reader_lr: 3e-4  # both rates were chosen by Eq. 3 on validation pages
  head_lr: 1e-2
  decay: true
  checks: 1
  save_every: 20
evaluate: {areas: [0.02, 0.05, 0.1], batch_size: 48, masks_per_pass: 400, slow_questions: 144}
discrepancies: {train: named, questions: 144}
fidelity: {questions: 144, evidence_questions: 432, train: false, causal_rivals: [raw-attention], randomised: [1.0]}
explain: {threshold: 0.95}
