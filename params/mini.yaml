# The smallest stand-in models, on generated forms and invoices: for the lesson, the manual's examples and the tests.
pilot: true  # its task is too easy to judge the paper by
data:
  sets:
    forms: {train: 800, validation: 50, test: 150}
    invoices: {train: 800, validation: 50, test: 150}
    faded: {train: 0, validation: 0, test: 100}  # on which the model is often wrong
train:  # the rates and the clipping are chosen by Eq. 3 on validation pages
  seeds: [0, 1, 2, 3, 4]
  steps: 150
  reader_lr: 1e-5
  head_lr: 8e-3
  shared_lr: 1e-4  # for `released`, which has one rate
  decay: true
  clip_norm: 2
  checks: 3
# 2% is two patches, the least that can hold a label and its value.
evaluate: {areas: [0.02, 0.1, 0.25], slow_questions: 50}
discrepancies: {questions: 100}  # its intervals come mostly from the seeds
explain: {threshold: 0.97}
