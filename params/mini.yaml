# Small stand-in models on generated pages: 2 cores, offline. Every other value is the default.
data:
  sets:
    forms: {train: 800, validation: 50, test: 300}
    invoices: {train: 800, validation: 50, test: 300}
    faded: {train: 0, validation: 0, test: 300}
