# The paper's models and released training settings, on all of DocVQA. Needs GPUs: run `make check` first.
reader: {model: google/pix2struct-docvqa-base, max_patches: 2048, max_answer_tokens: 40, bf16: true, gradient_checkpointing: true}
prior: {model: vidore/colpali-v1.2, pages_per_file: 20}
data:
  loaders: 4
  official_split: true
  sets:
    docvqa: {validation: 500}
train: {seeds: [42], objectives: [S+M+TI], steps: null, epochs: 100, reader_lr: 1e-7, head_lr: 1e-7, head_width: 1024, warm_lr: 3e-4, checks: 100, save_every: 500}
evaluate: {areas: [0.1, 0.25], masks_per_pass: 10, slow_questions: 500}
controls: {train: false}
discrepancies: {train: none, rate_factors: []}
fidelity: {questions: 1000, train: false}
