# The same study and the same two models, on the words of real receipts, set in the same type.
extends: main
reader: {max_patches: 140}
train: {epochs: 10}  # which binds only under QUESTIONS, and keeps such a trial short
controls: {area: 0.2}  # a tenth of these short receipts is five patches, in which a perfect prior only just passes
data:
  sets:
    generated-receipts: null
    cord-typeset: {validation: 200}
