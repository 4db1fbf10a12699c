PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
TORCH := torch==2.13.0

.PHONY: demo test test-cluster lint bench

demo: .venv/product
	$(BIN)/aerotune demo

test: .venv/development
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# Slow: real processes are killed, and several hosts are built from network namespaces, which needs root.
test-cluster: .venv/development
	$(BIN)/pytest --numprocesses 2 --dist loadfile tests/cluster

lint: .venv/development
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/development
	for study in speed time_to_score signals shares gpu gpu_host scale serving scores indicators comparisons; do $(BIN)/python -m benchmarks.$$study || exit; done

# Without a GPU, look for torch's small CPU build: among local wheels, and then on PyTorch's own index.
.venv/torch:
	$(PYTHON) -m venv .venv
	@nvidia-smi >/dev/null 2>&1 \
		|| $(PIP) --no-deps --no-index $(TORCH) 2>/dev/null \
		|| $(PIP) --no-deps --retries 1 --index-url https://download.pytorch.org/whl/cpu $(TORCH) \
		|| echo "No CPU build of torch was found, so the default one will be installed."
	touch $@

.venv/product: .venv/torch pyproject.toml
	$(PIP) --editable .
	touch $@

.venv/development: .venv/torch pyproject.toml
	$(PIP) --editable '.[dev]'
	touch $@ .venv/product
