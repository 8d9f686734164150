# Every notebook in a minute or two, for the tests. Its numbers mean nothing.
extends: mini
data:
  sets:
    forms: {train: 10, validation: 2, test: 4}
    invoices: {train: 10, validation: 2, test: 4}
    faded: {test: 4}
train: {seeds: [0], steps: 4, warm_steps: 4, checks: 2}
evaluate: {areas: [0.1, 0.25]}
discrepancies: {questions: null, rate_factors: []}
fidelity: {questions: 4, evidence_questions: 4, areas: [0.1, 0.25], randomised: [1.0], prior_weights: [5], minimality_weights: [0.5, 5], ks: [1, 3], second_judge: mini-reader}
