# The study: a small Pix2Struct and a small ColPali read generated receipts as pixels. It needs no download.
reader: {model: main-reader, max_patches: 91, max_answer_tokens: 16, bf16: auto}
prior: {model: main-colpali}
data:
  sets:
    generated-receipts: {train: 1000, validation: 200, test: 400}
train:  # the rates are chosen by Eq. 3 on validation pages
  seeds: [0, 1, 2, 3, 4]
  objectives: [S+M+TI]  # Table 2 trains its other two itself, so Table 1 need not wait for them
  steps: 400
  collapse_factor: 2.5  # without the prior's help, 400 steps do not pass the control `converged`
  reader_lr: 2e-4
  head_lr: 3e-3
  shared_lr: 3e-5  # for `released`, which has one rate
  ramp_steps: 10
  decay: true
  clip_norm: 2
  checks: 1
  save_every: 200
evaluate: {areas: [0.05, 0.1, 0.2], batch_size: 50, slow_questions: 100}
controls: {area: 0.1, giveaway: true}
discrepancies: {questions: 200}  # its intervals come mostly from the seeds
explain: {threshold: 0.95}
