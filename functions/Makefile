# `sam build` runs this in a copy of each function's folder. A handler's dependencies are all in
# the layers, so the build needs no Python of the runtime's version.
build-%:
	cp app.py "$(ARTIFACTS_DIR)"
