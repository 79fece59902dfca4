# Each target installs what it needs into .tools/ and .venv/. See docs/develop/testing.md.

PYTHON ?= python3
UV_VERSION := 0.13.15
SAM_VERSION := 1.170.0
CONDA_PACKAGES := 'kubernetes-server 1.34.*' 'kubernetes-client 1.34.*' etcd prometheus shellcheck

export UV_SYSTEM_CERTS ?= true
export UV_PYTHON_PREFERENCE ?= system

UV := .tools/uv/bin/uv
UV_READY := .tools/uv/installed-$(UV_VERSION)
SAM_READY := .tools/sam/installed-$(SAM_VERSION)
CONDA_READY := .tools/conda/installed
TOFU_READY := .tools/tofu/installed
LAMBDA_PYTHON := $(shell sed -n 's/^ *Runtime: python//p' template.yaml)
LAMBDA_READY := .tools/lambda/installed-$(LAMBDA_PYTHON)
LOWEST_READY := build/lowest/installed
RUN := PATH="$(CURDIR)/.venv/bin:$(CURDIR)/.tools/conda/bin:$(CURDIR)/.tools/uv/bin:$(CURDIR)/.tools/sam/bin:$$PATH"

.PHONY: demo demo-aws test test-quick test-lowest lint bench tools dev-env chromium gcc
.NOTPARALLEL:

demo: $(UV_READY)
	@$(UV) sync --quiet --locked --no-dev --inexact
	@.venv/bin/kube-sunset demo

demo-aws: dev-env $(CONDA_READY) $(SAM_READY)
	@$(RUN) .venv/bin/python -m tests.aws.demo

# Each worker starts one control plane, so two workers run at most two.
PYTEST := -m pytest -n 2

# The linters get one core while the tools download and the lowest versions are tried.
test: dev-env
	$(MAKE) -o dev-env lint & linting=$$!; $(MAKE) -o dev-env tools test-lowest; status=$$?; \
		wait $$linting && exit $$status
	$(RUN) .venv/bin/python $(PYTEST) $(ARGS)

# Everything that needs no server, browser, build or long search.
test-quick: dev-env $(CONDA_READY)
	$(RUN) .venv/bin/python $(PYTEST) -m 'not slow' $(ARGS)

# The tests that reach every dependency, with the lowest versions that pyproject.toml allows.
LOWEST_TESTS ?= tests/cli/test_plan.py tests/kube/test_kubeconfig.py \
	tests/aws/test_doctor.py::test_a_healthy_stack_passes_and_nobody_gets_a_message \
	tests/aws/test_events.py::test_an_ec2_event_ends_in_advice_and_the_same_state_sends_none
test-lowest: $(LOWEST_READY)
	$(RUN) build/lowest/bin/python -m pytest -q $(LOWEST_TESTS)

lint: dev-env
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

bench: dev-env $(CONDA_READY)
	$(RUN) .venv/bin/python -m benchmarks $(ARGS)

tools: dev-env $(CONDA_READY) $(TOFU_READY) $(SAM_READY) $(LAMBDA_READY) chromium gcc

dev-env: $(UV_READY)
	$(UV) sync --quiet --locked

chromium: dev-env
	@if command -v chromium || command -v chromium-browser; then :; \
	elif [ "$$(id -u)" = 0 ] && grep -qsx ID=debian /etc/os-release; then \
		apt-get update -qq && \
		DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium; \
	else .venv/bin/playwright install chromium; fi

# One test builds the kernel with its sanitizers.
gcc:
	@command -v gcc || { apt-get update -qq && \
		DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends gcc libc6-dev; }

$(UV_READY):
	@echo "Installing uv and the project's dependencies. This happens once." >&2
	@$(PYTHON) -m venv --clear .tools/uv
	@.tools/uv/bin/python -m pip install --quiet --disable-pip-version-check uv==$(UV_VERSION)
	@touch $@

# The SAM CLI pins versions that conflict with ours, so it gets an environment of its own.
$(SAM_READY): | dev-env
	$(UV) venv --quiet --clear --python .venv .tools/sam
	$(UV) pip install --quiet --python .tools/sam aws-sam-cli==$(SAM_VERSION)
	@touch $@

$(CONDA_READY): Makefile | dev-env
	.venv/bin/python tools/conda_install.py .tools/conda $(CONDA_PACKAGES)
	@touch $@

# OpenTofu and the AWS provider, which check what `groups -o terraform` writes.
$(TOFU_READY): | dev-env
	.venv/bin/python tools/conda_install.py .tools/tofu opentofu 'terraform-provider-aws 6.*'
	@touch $@

# It compiles the layers.
$(LAMBDA_READY): | dev-env
	.venv/bin/python tools/conda_install.py .tools/lambda 'python $(LAMBDA_PYTHON).*'
	@touch $@

# The project itself and the test tools come from .venv, which lies behind this on the path.
SITE := -c 'import site; print(site.getsitepackages()[0])'
$(LOWEST_READY): pyproject.toml | dev-env
	$(UV) venv --quiet --clear --python .venv build/lowest
	$(UV) pip install --quiet --python build/lowest --resolution lowest-direct --only-binary :all: \
		--no-compile-bytecode -r pyproject.toml
	echo "import site; site.addsitedir('$$(.venv/bin/python $(SITE))')" \
		> "$$(build/lowest/bin/python $(SITE))/development.pth"
	@touch $@
