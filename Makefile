# `make run` and `make test` install vecbed, compiled, into .venv. Nothing needs root or Docker.
VERSION := $(shell cat .python-version)
PYTHON ?= $(shell for p in python3 python$(VERSION); do \
	$$p -V 2>/dev/null | grep -qF "Python $(VERSION)." && echo $$p && break; done)
NO_PYTHON = vecbed needs Python $(VERSION), as Ray has no build for a later one. Install \
	python$(VERSION), or uv (https://docs.astral.sh/uv/), which fetches it; then run make again
UV_VENV = uv venv --quiet --seed --no-project --python $(VERSION)
VENV ?= .venv
BIN := $(VENV)/bin
QUIET := --quiet --disable-pip-version-check
PIP := $(BIN)/python -m pip install $(QUIET) -c requirements.lock
# The packages that pyproject.toml lists under $(1).
listed = $$($(BIN)/python -c 'import tomllib; \
	print(*tomllib.load(open("pyproject.toml", "rb"))["project"]$(1))')
ROOTS := $(foreach package,$(wildcard */vecbed*/__init__.py),$(firstword $(subst /, ,$(package))))
SOURCES := setup.py $(shell find $(ROOTS) -name __pycache__ -prune -o -type f -print)
# The source as it is, with nothing compiled or installed.
INTERPRETED = PYTHONPATH=$$(echo $(abspath $(ROOTS)) | tr ' ' :)

.PHONY: run test rl streams lint install dev quick golden generate lock clean

run: install
	$(BIN)/vecbed run $(ARGS)

test: install $(VENV)/.test
	$(BIN)/pytest -n 2 --dist loadscope $(ARGS)

# Training for ppo, mb-ppo and adrap. Without it, their tests skip.
rl: install $(VENV)/.rl

# River, for `vecbed streams evaluate` and the policy `stream`.
streams: install $(VENV)/.streams

lint: $(VENV)/.lint $(VENV)/.rl $(VENV)/.streams
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(INTERPRETED) $(BIN)/lint-imports

install: $(VENV)/.installed

# An interpreted install that follows your edits.
dev: .venv-dev/.editable

# The tests that need no Ray, browser or long run, on that install.
quick: dev
	.venv-dev/bin/pytest -q -n 2 -m 'not (live or browser or slow)' $(ARGS)

.venv-dev/.editable: pyproject.toml requirements.lock .python-version
	$(MAKE) --no-print-directory VENV=.venv-dev .venv-dev/.created
	.venv-dev/bin/python -m pip install $(QUIET) -c requirements.lock -e '.[test,lint]'
	@touch $@

# The gRPC stubs, from the contracts; and the frames' codec, from the message classes.
generate: dev
	PATH="$(abspath .venv-dev/bin):$$PATH" python -m grpc_tools.protoc -Iproto --python_out=proto \
		--grpc_python_out=proto --mypy_out=proto --mypy_grpc_out=proto proto/vecbed_proto/*.proto
	.venv-dev/bin/python tools/generate_codec.py services/vecbed_services/transport/codec.py

golden: dev
	.venv-dev/bin/python tests/model/test_golden.py >tests/model/golden.json

# Needs uv. Add ARGS=--upgrade to move to newer releases.
lock:
	uv pip compile --quiet --universal --python-version $(VERSION) --all-extras --no-header \
		--no-annotate pyproject.toml -o requirements.lock $(ARGS)

clean:
	rm -rf $(VENV) .venv-dev .venv-otel build *.egg-info

# An environment of any other Python is replaced.
$(VENV)/.created: .python-version
	@$(if $(PYTHON),$(PYTHON) -m venv,$(if $(shell command -v uv),$(UV_VENV),$(error $(NO_PYTHON)))) \
		--clear $(VENV)
	@touch $@

# The dependencies are fetched while the compiler works.
$(VENV)/.installed: $(VENV)/.created pyproject.toml requirements.lock $(SOURCES)
	@echo "Installing and compiling vecbed. The first time takes a few minutes."
	@$(MAKE) --no-print-directory -s -j2 $(VENV)/.wheel $(VENV)/.dependencies
	@$(PIP) --no-deps --force-reinstall $(VENV)/wheel/*.whl
	@$(BIN)/vecbed --version
	@touch $@

$(VENV)/.wheel: $(VENV)/.created pyproject.toml $(SOURCES)
	rm -rf build $(VENV)/wheel
	$(BIN)/python -m pip wheel $(QUIET) --no-deps --wheel-dir $(VENV)/wheel .
	@touch $@

$(VENV)/.dependencies: $(VENV)/.created pyproject.toml requirements.lock
	$(PIP) $(call listed,["dependencies"])
	@touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.rl $(VENV)/.streams: $(VENV)/.%: $(VENV)/.dependencies
	$(PIP) $(call listed,["optional-dependencies"]["$*"])
	@touch $@
