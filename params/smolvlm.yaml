# A real pretrained reader on real scans, cut down for 2 cores: every masked page is encoded again, at seconds each.
pilot: true  # too little training and too few questions for verdicts
reader: {kind: smolvlm, model: HuggingFaceTB/SmolVLM-256M-Instruct, max_answer_tokens: 20, bf16: auto}
prior: {model: sentence-transformers/all-MiniLM-L6-v2, pages_per_file: 1}  # OCR words, not ColPali
data:
  split_val: true
  per_document: 6
  sets:
    docvqa: {train: 48, validation: 10, test: 24}
    funsd: {train: 4, validation: 0, test: 24}
train:
  seeds: [0]
  steps: 100
  epochs: 2
  batch_size: 1
  head_lr: 1e-3  # chosen by Eq. 3 on validation pages. At a steady 3e-3 the mask swings, and `converged` fails
  decay: true
  checks: 2
  save_every: 10
evaluate:
  areas: [0.1, 0.25]
  batch_size: 1
  masks_per_pass: 1
  rivals: [answer-lookup, relative-attention, prior-said]  # the other two would add 80 passes of the language model to each question
discrepancies: {train: none}
fidelity:
  questions: 80
  evidence_questions: 60
  answer_evidence: false
  train: false
  areas: [0.1, 0.25]
  causal_rivals: [raw-attention]
  randomised: [1.0]
explain: {threshold: 0.9}
