# A pretrained model on the pixels of real scans, cut down for 2 cores: every masked page is encoded again, at seconds each.
pilot: true  # one seed, a frozen model and few questions give no verdict
reader: {kind: smolvlm, model: HuggingFaceTB/SmolVLM-256M-Instruct, max_answer_tokens: 20, bf16: auto}
prior: {model: sentence-transformers/all-MiniLM-L6-v2, pages_per_file: 1}  # OCR words, not ColPali
data:
  split_val: true
  per_document: 6
  sets:
    docvqa: {train: 75, validation: 30, test: 100}
    funsd: {train: 25, validation: 0, test: 0}
train:
  seeds: [0]
  objectives: [S+M+TI]
  steps: 300
  batch_size: 1
  head_lr: 3e-3  # chosen by Eq. 3 on validation pages
  decay: true
  checks: 2
  save_every: 10
evaluate:
  areas: [0.02, 0.05]
  thresholds: [0.7]
  baseline_thresholds: [0.5]
  batch_size: 1
  masks_per_pass: 1
  rivals: [attention-row]  # each further row of a table takes minutes
discrepancies: {train: none}
fidelity:
  questions: 80
  evidence_questions: 60
  answer_evidence: false
  train: false
  areas: [0.02, 0.05]
  causal_rivals: [raw-attention]
  randomised: [1.0]
explain: {threshold: 0.7}
