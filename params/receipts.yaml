# Real receipts, read by flan-t5-small from their words. docs/plan.md has the plan that these sizes follow.
reader: {kind: words, model: receipts-adapter, max_patches: 400, max_answer_tokens: 16, bf16: auto}
prior: {model: sentence-transformers/all-MiniLM-L6-v2, pages_per_file: 50, cells: 20, exact_amounts: true}
data:
  sets:
    cord: {validation: 60, test: 463}  # validation and test take one question from each receipt
train:
  seeds: [10, 11, 12]
  objectives: [S+M+TI]
  steps: 320
  batch_size: 3
  reader_lr: 3e-4
  head_lr: 3e-3  # the head's rate, the ramp and the clipping are chosen by Eq. 3 on validation pages
  ramp_steps: 10
  decay: true
  clip_norm: 10
  checks: 1
  save_every: 80
evaluate:
  areas: [0.05, 0.1, 0.2]
  batch_size: 50
  masks_per_pass: 400
  slow_questions: 100
controls: {questions: 150, area: 0.2, giveaway: true}  # the labels and the value fill up to a tenth of such a page
discrepancies: {train: named, questions: 200}
fidelity:
  second_judge: receipts-lax-adapter
  pixel_judge: HuggingFaceTB/SmolVLM-256M-Instruct
  questions: 463
  train: false
  causal_rivals: [raw-attention]
  randomised: [1.0]
explain: {threshold: 0.95}
