# `sam build` runs this in a scratch folder, but names it by its real path.
SCRIPT := "$$(dirname '$(MAKEFILE_LIST)' | sed 's/^ //')/build.py"

build-CoreLayer:
	python3 $(SCRIPT) core "$(ARTIFACTS_DIR)"

build-AnalysisLayer:
	python3 $(SCRIPT) analysis "$(ARTIFACTS_DIR)"
