# `make demo` and `make test` build the environment first, if it is not there.

ENV := $(CURDIR)/.venv
RUN := PATH="$(ENV)/bin:$$PATH"

.PHONY: env demo test accuracy lint

env: .venv/.ready

.venv/.ready: .python-version pyproject.toml tools/make_env.sh
	bash tools/make_env.sh "$(ENV)"
	touch $@

demo: env
	$(RUN) cosmosis-ppd demo

# The tests start hundreds of processes, which may not be allowed to keep their own bytecode.
test: env
	$(RUN) python -m compileall -q cosmosis_ppd
	$(RUN) python -m pytest -n 2 --dist worksteal -m "not slow" $(ARGS)

accuracy: env
	$(RUN) python -m pytest -n 2 --dist worksteal -rP tests/accuracy $(ARGS)
	$(RUN) python -m pytest -n 2 --dist worksteal -m slow

lint: env
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
