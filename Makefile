# `make help` lists the targets; docs/running.md explains them. Works with Make 3.81.
PROFILE ?= main
OUT ?= outputs
PYTHON := .venv/bin/python
READY := .venv/.ready
-include environment.mk # written by `docvxqa init`: use the environment that the package is installed in

# Values travel through the environment, so that spaces and quotes in them stay text.
# So does a dollar sign, unless it starts one of Make's own $(NAME) or ${NAME}.
TEXTS := PROFILE OUT SET DATA QUESTIONS UPSTREAM A B
OPENINGS := $$( $${
as_typed = $(if $(strip $(foreach o,$(OPENINGS),$(findstring $o,$(value $1)))),$($1),$(subst $$$$,$$,$(value $1)))
$(foreach name,$(TEXTS),$(eval override $(name) := $$(call as_typed,$(name))))
export $(TEXTS)
export PATH := $(CURDIR)/.venv/bin:$(PATH)
OPTIONS = --profile="$$PROFILE" --out="$$OUT" --set="$$SET" --data="$$DATA" --questions="$$QUESTIONS" --upstream="$$UPSTREAM"
LAUNCH ?= $(PYTHON) $(if $(PROCESSES),-m docvxqa.commands.launch --standalone --nproc-per-node=$(PROCESSES))
CONDA := $(shell command -v micromamba || command -v mamba || command -v conda)
STAGES := repro priors train controls table1 table2 table5 discrepancies report fidelity evaluate \
	$(addprefix fidelity/,curves causal evidence priors weights judge) $(filter discrepancies/%,$(MAKECMDGOALS))

.PHONY: $(STAGES) help setup check audit compare reference reports bench pretrain adapter models data lab test test-slow test-real lint
.NOTPARALLEL: # stages share files and cores

help:
	@echo 'make repro       priors, train, controls, table1, table2, table5, discrepancies, report (each is also a target)'
	@echo 'make check       check settings, data, models and disk, and measure a training step'
	@echo 'make models      fetch the models of a profile, for machines without a network'
	@echo 'make data        fetch the real receipts of PROFILE=main-cord or receipts, which make repro also does'
	@echo 'make audit       read the released code: UPSTREAM=<folder or git URL>'
	@echo 'make fidelity    six studies of whether the mask is a real explanation (one alone: fidelity/causal)'
	@echo 'make discrepancies/all    rank every switch by its effect (one alone: discrepancies/no-zero-grad)'
	@echo 'make evaluate    your method beside the published ones: SET="evaluate.explainers=[mine:f]"'
	@echo 'make compare     two runs, by their settings and paired differences: A=<OUT/profile> B=<OUT/profile>'
	@echo 'make lab         JupyterLab, with the lesson'
	@echo 'make test        also test-slow, test-real, lint, bench, pretrain, adapter, reference, reports, setup'
	@echo 'Variables: PROFILE=main OUT=outputs SET="key=value ..." DATA=<folder> QUESTIONS=N PROCESSES=N'

setup: $(READY)

SUPPORTED := import sys; (3, 11) <= sys.version_info < (3, 15) or \
	sys.exit("docvxqa needs Python 3.11 to 3.14, and python3 is %d.%d. Put such a Python, or conda, on PATH." % sys.version_info[:2])

# An environment that is half built, or of another Python, is built anew.
.venv/.ready: $(wildcard environment.yml pyproject.toml)
	@if test -e .venv.unfinished || ! { $(PYTHON) -c '$(SUPPORTED)' && $(PYTHON) -m pip --version; } >/dev/null 2>&1; then \
		$(if $(CONDA),,python3 -c '$(SUPPORTED)' &&) touch .venv.unfinished && rm -rf .venv && \
		$(if $(CONDA),"$(CONDA)" env create --yes --quiet --prefix ./.venv --file environment.yml,python3 -m venv .venv) && \
		rm .venv.unfinished; \
	fi
	$(PYTHON) -m pip install --quiet $(if $(LOCKED),--constraint requirements-lock.txt) --editable '.[test]'
	touch $@

# The first stage asked for runs them all, in their proper order and in one kernel.
ASKED := $(filter $(STAGES),$(MAKECMDGOALS))
$(STAGES): $(READY)
	@$(if $(filter $@,$(wordlist 2,99,$(ASKED))),:,$(LAUNCH) -m docvxqa run $(or $(ASKED),$@) $(OPTIONS))

check reference reports models data adapter: $(READY)
	@$(PYTHON) -m docvxqa $@ $(OPTIONS)

audit: $(READY)
	@$(PYTHON) notebooks/06_discrepancies/run_audit.py $(OPTIONS) $(if $(filter 1,$(RECORD)),--record)

compare: $(READY)
	@$(PYTHON) -m docvxqa compare --out="$$OUT" --first="$$A" --second="$$B"

bench: $(READY)
	@$(PYTHON) -m docvxqa bench $(OPTIONS) $(ONLY)

pretrain: $(READY)
	@$(PYTHON) -m docvxqa pretrain $(OPTIONS)

lab: $(READY)
	JUPYTER_PREFER_ENV_PATH=1 DOCVXQA_LARGE_UPLOADS=1 $(PYTHON) -m jupyterlab notebooks/lesson.ipynb --notebook-dir=. \
		--config=notebooks/teaching/lab_config.py \
		--ServerApp.tornado_settings='{"websocket_max_message_size": 1000000000}' $(LAB_FLAGS)

PYTEST = OMP_NUM_THREADS=1 $(PYTHON) -m pytest -n 2 --dist loadgroup

test: $(READY)
	HF_HUB_OFFLINE=1 $(PYTEST) --nbval --nbval-current-env tests notebooks/lesson.ipynb notebooks/lesson_key.ipynb notebooks/minimal.ipynb

test-slow: $(READY)
	HF_HUB_OFFLINE=1 $(PYTEST) -m slow

test-real: $(READY)
	$(PYTEST) -m real

lint: $(READY)
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy
	$(dir $(PYTHON))lint-imports --no-cache
