# `make dev`, then `.venv-dev/bin/pre-commit install`. It runs the locked ruff, as CI does.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv-dev/bin/ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv-dev/bin/ruff format --force-exclude
        language: system
        types: [python]
