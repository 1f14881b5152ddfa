# Checks of the firmware that take too long, or too large a tool, for `make test`.
.PHONY: fuzz renode

FUZZ_SECONDS ?= 600

# FUZZ_PROJECT=DIR fuzzes that project's own detector instead of the tests' one.
fuzz: device-tools $(INSTALLED)
	@scripts/apt-install-missing clang libclang-rt-dev
	PYTHONPATH=tests nice $(BIN)/python -m firmware.fuzzing link $(FUZZ_SECONDS) $(FUZZ_PROJECT)
	PYTHONPATH=tests nice $(BIN)/python -m firmware.fuzzing detector $(FUZZ_SECONDS) $(FUZZ_PROJECT)

# Needs `renode` on PATH. RENODE_PROJECT=DIR also runs that project's own production image.
renode: device-tools $(INSTALLED)
	RENODE_PROJECT=$(RENODE_PROJECT) $(BIN)/pytest -v -rP tests/firmware/renode/scenarios.py
