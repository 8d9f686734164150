# What pip installs badly or not at all. Everything else is listed once, in pyproject.toml.
name: docvxqa
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pytorch>=2.7,<2.13
  - torchvision<0.28
