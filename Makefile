# Targets: setup (packages), all, demo, test, lint, bench, fuzzers, reference, install, uninstall, deb, wheel, clean.
# Everything that is made goes to $(BUILD).
VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O3 -g
PKG_CONFIG ?= pkg-config
PYTHON ?= /usr/bin/python3
PREFIX ?= /usr/local
# `.load dtprof` searches the system's own library folder, and not /usr/local/lib.
EXTENSION_DIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),/usr/lib/$(shell $(CC) -print-multiarch),$(PREFIX)/lib)
MAKEFLAGS += $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc)) --no-print-directory

# Distributions have libipt only for x86. Elsewhere, Intel PT is decoded if you build it and give LIBIPT=-lipt.
IS_X86 := $(filter x86_64% i686%,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m))
LIBIPT ?= $(if $(IS_X86),-lipt)

COMMAND_PACKAGES := libprotobuf-c-dev protobuf-c-compiler
BUILD_PACKAGES := gcc libc6-dev pkg-config sqlite3 libsqlite3-dev libdw-dev libelf-dev libdebuginfod-dev \
	libcapstone-dev libzydis-dev libopencsd-dev libzstd-dev liblzma-dev libdeflate-dev libiberty-dev \
	libtraceevent-dev libxxhash-dev libbpf-dev $(if $(IS_X86),libipt-dev) $(COMMAND_PACKAGES)
TEST_PACKAGES := python3-pytest python3-pytest-xdist python3-pyelftools libcmocka-dev g++ clang lld rustc \
	binutils-multiarch dwarves dwz elfutils zstd xz-utils qemu-user linux-perf libdebuginfod1 libstb-dev llvm golang-go \
	chromium chromium-driver python3-selenium python3-pip bash-completion \
	$(foreach target,aarch64 powerpc64le powerpc64 powerpc,gcc-$(target)-linux-gnu) \
	$(foreach target,arm64 ppc64el ppc64 powerpc,libc6-dev-$(target)-cross)
BENCH_PACKAGES := python3.11-dbg python3-pyside2.qtsql libqt5sql5-sqlite time redis-server nodejs \
	librados2 librados2-dbg
LINT_PACKAGES := clang-format clang-tidy libclang-rt-dev shellcheck flake8 mypy
wanted_by = $(if $(filter $(1),$(MAKECMDGOALS)),$(2))
PACKAGES := $(BUILD_PACKAGES) $(call wanted_by,test bench,$(TEST_PACKAGES)) \
	$(call wanted_by,deb test,dpkg-dev) $(call wanted_by,wheel test,python3 patchelf) \
	$(call wanted_by,bench,$(BENCH_PACKAGES)) $(call wanted_by,lint fuzzers,clang $(LINT_PACKAGES))
# Goals that are given with `setup` wait for it.
SETUP := $(call wanted_by,setup,setup)

LIBRARIES := libdw libelf capstone libzstd liblzma libdeflate libtraceevent libbpf
PROJECT_FLAGS = -std=gnu11 -D_GNU_SOURCE -DDTPROF_VERSION='"$(VERSION)"' -Iext -Iarch -I$(BUILD) -pthread \
	-Wall -Wextra -Wno-missing-field-initializers $(if $(LIBIPT),,-DWITHOUT_LIBIPT) \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I $(LIBRARIES)))
PROJECT_LIBRARIES = $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) -lZydis -lopencsd_c_api $(LIBIPT) \
	-liberty -lm -pthread $(LDLIBS)

# gcc clears a struct with x86's `rep stos`, which takes longer to start than memset takes to finish.
NO_REP_STOS := -mstringop-strategy=libcall
TUNING := -fno-plt $(shell $(CC) $(NO_REP_STOS) -E -x c /dev/null >/dev/null 2>&1 && echo $(NO_REP_STOS))

LEFT_OUT := ext/command/% ext/sql/wheel/% $(if $(LIBIPT),,$(addprefix ext/trace/,intel_pt.c pt_flow.c pt_packets.c))
SOURCES := $(filter-out $(LEFT_OUT),$(wildcard ext/*/*.c ext/*/*/*.c arch/*.c arch/*/*.c))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
CORE_OBJECTS := $(filter-out $(BUILD)/ext/sql/%,$(OBJECTS))
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c) tests/hosts/host.c) $(BUILD)/tests/failing/dtprof.so
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))

all: $(BUILD)/dtprof.so $(BUILD)/bin/dtprof

setup:
	@command -v apt-get >/dev/null || { echo "Install what these Debian packages hold: $(PACKAGES)"; exit 1; }
	@if [ "$$(dpkg-query -W -f '$${db:Status-Status}\n' $(PACKAGES) 2>&1 | sort -u)" != installed ]; then \
	    as_root=$$([ "$$(id -u)" = 0 ] || echo sudo); $$as_root apt-get update -qq && \
	    $$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $(PACKAGES); fi

LINK_EXTENSION = $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,--exclude-libs,ALL,--as-needed,-z,nodelete -o $@ $^ \
	$(PROJECT_LIBRARIES)

$(BUILD)/dtprof.so: $(OBJECTS)
	@echo "  LD $@"
	@$(LINK_EXTENSION)

$(BUILD)/%.o: %.c | $(BUILD)/sonames.inc
	@mkdir -p $(@D)
	@echo "  CC $<"
	@$(CC) $(PROJECT_FLAGS) -fPIC -fvisibility=hidden $(TUNING) -MMD -MP $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/reports.inc: $(sort $(wildcard sql/*.sql))
	@mkdir -p $(@D)
	@for file in $^; do od -An -v -td1 $$file; echo 0; done | sed 's/[0-9]\b/&,/g' >$@

$(BUILD)/ext/sql/reports.o: $(BUILD)/reports.inc

$(BUILD)/tables.inc: $(sort $(wildcard ext/sql/tables/*.c))
	@mkdir -p $(@D)
	@sed -n 's/^const struct table \(\w*\) =.*/TABLE(\1)/p' $^ | LC_ALL=C sort >$@

$(BUILD)/ext/sql/tables/tables.o: $(BUILD)/tables.inc

# An empty library that needs all of the extension's, even those that are loaded late (ext/base/late_library.h).
$(BUILD)/needs.so: Makefile | $(SETUP)
	@mkdir -p $(@D)
	@$(CC) $(LDFLAGS) -shared -o $@ -x c /dev/null -x none -Wl,--no-as-needed $(PROJECT_LIBRARIES)

$(BUILD)/sonames.inc: $(BUILD)/needs.so
	@readelf -d $< | sed -n 's/.*(NEEDED).*\[\(lib\(\w*\)\.so.*\)\]/#define SONAME_\2 "\1"/p' >$@

# What the sources include, and the build makes.
GENERATED := $(BUILD)/reports.inc $(BUILD)/tables.inc $(BUILD)/sonames.inc

include ext/command/command.mk

demo: all
	$(BUILD)/bin/dtprof -i examples/orders/perf.data --binaries examples/orders -n 3 fields
	$(BUILD)/bin/dtprof -i examples/demo/perf.data --binaries examples/demo -n 16 types

$(BUILD)/core.a: $(CORE_OBJECTS)
	@$(RM) $@
	@$(AR) rcs $@ $^

$(BUILD)/tests/%: tests/%.c $(BUILD)/core.a
	@mkdir -p $(@D)
	@echo "  CC $<"
	@$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ -Wl,--as-needed $(PROJECT_LIBRARIES) $(TEST_LIBRARIES)

$(BUILD)/tests/unit/%: TEST_LIBRARIES := -lcmocka
$(BUILD)/tests/hosts/%: TEST_LIBRARIES := -lsqlite3 -Wl,--export-dynamic-symbol=host_fails_allocation
$(BUILD)/tests/fuzz/%: TEST_LIBRARIES := -fsanitize=fuzzer -lsqlite3

$(BUILD)/tests/failing/dtprof.so: $(OBJECTS) $(BUILD)/tests/hosts/failing_allocations.o
	@mkdir -p $(@D)
	@$(LINK_EXTENSION) -Wl,--wrap=calloc,--wrap=reallocarray,--wrap=aligned_alloc,--wrap=strdup

test-programs: all $(TEST_PROGRAMS)

test: test-programs
	DTPROF_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -q -n auto $(or $(TEST_FILES),tests) $(TEST_FLAGS)

# Built with clang, ASan and UBSan, in a folder of their own.
fuzzers: | $(SETUP)
	$(MAKE) CC=clang BUILD=$(BUILD)/fuzz fuzz-programs \
	    CFLAGS='-O1 -g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all'

fuzz-programs: $(FUZZERS) $(BUILD)/dtprof.so

C_FILES = $(shell find ext arch tests examples -name '*.[ch]')

lint: $(GENERATED) $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES))) | $(SETUP)
	clang-format --dry-run -Werror $(C_FILES)
	$(PYTHON) tests/lint/layers.py
	shellcheck .ci/run $(shell find ext tests examples -name '*.sh')
	$(PYTHON) -m flake8 --max-line-length 120 ext tests examples
	MYPYPATH=tests:ext/python $(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy ext/python/dtprof ext/packaging \
	    tests/support tests/bench tests/lint $(wildcard examples/*/*.py)

$(BUILD)/tidy/%.ok: % .clang-tidy $(filter %.h,$(C_FILES)) | $(GENERATED) $(SETUP)
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(PROJECT_FLAGS) -Wno-unknown-attributes -Wno-macro-redefined \
	    -Xclang -analyzer-config -Xclang mode=shallow >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

# PERF names the perf to compare with; BENCH picks cases by name.
bench: test-programs
	DTPROF_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests:ext/python $(PYTHON) tests/bench/bench.py $(BENCH)

reference: all
	sqlite3 :memory: '.load $(BUILD)/dtprof.so' '.read docs/tables.sql' >docs/tables.md

DOCUMENTS = $(DESTDIR)$(PREFIX)/share/doc/dtprof

install: all install-command
	install -D -m 644 $(BUILD)/dtprof.so "$(DESTDIR)$(EXTENSION_DIR)/dtprof.so"
	install -d "$(DOCUMENTS)"
	cp -R README.md CHANGELOG.md LICENSE docs sql examples "$(DOCUMENTS)"
	@case "$(EXTENSION_DIR)" in /usr/lib*) ;; *) echo "For '.load dtprof', add $(EXTENSION_DIR) to LD_LIBRARY_PATH.";; esac

uninstall: uninstall-command
	$(RM) -r "$(DESTDIR)$(EXTENSION_DIR)/dtprof.so" "$(DOCUMENTS)"

include ext/packaging/packaging.mk

clean:
	$(RM) -r $(BUILD)

.PHONY: all setup demo test-programs test fuzzers fuzz-programs lint bench reference install uninstall clean
.DELETE_ON_ERROR:
-include $(OBJECTS:.o=.d)
