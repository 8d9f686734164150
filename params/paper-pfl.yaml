# As paper-docvqa, on PFL-DocVQA's invoices. The paper's base reader was fine-tuned on them: give such a one as reader.weights.
extends: paper-docvqa
data:
  sets:
    docvqa: null
    pfl: {validation: 500}
