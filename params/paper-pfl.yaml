# As paper-docvqa, on PFL-DocVQA's invoices.
extends: paper-docvqa
data:
  sets:
    docvqa: null
    pfl: {validation: 500}
