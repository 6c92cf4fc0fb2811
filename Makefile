# Everything that is made goes to $(BUILD).
VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
PYTHON ?= /usr/bin/python3

LIBRARIES := libdw libelf capstone libzstd liblzma libdeflate libtraceevent
PROJECT_FLAGS := -std=gnu11 -D_GNU_SOURCE -Iext -Iarch -I$(BUILD) -DDTPROF_VERSION='"$(VERSION)"' \
	-Wall -Wextra -Wno-missing-field-initializers -pthread \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --silence-errors --cflags-only-I $(LIBRARIES)))
LDLIBS += $(shell $(PKG_CONFIG) --silence-errors --libs $(LIBRARIES)) -lZydis -lopencsd_c_api -liberty -pthread

SOURCES := $(wildcard ext/*/*.c ext/sql/*/*.c arch/*.c arch/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
CORE_OBJECTS := $(filter-out $(BUILD)/ext/sql/%,$(OBJECTS))
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))

all: $(BUILD)/dtprof.so

$(BUILD)/dtprof.so: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,--exclude-libs,ALL -Wl,--as-needed -Wl,-z,nodelete -o $@ $^ $(LDLIBS)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -fPIC -fvisibility=hidden -MMD -MP $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/reports.inc: $(sort $(wildcard sql/*.sql))
	@mkdir -p $(@D)
	for file in $^; do od -An -v -td1 $$file; echo 0; done | sed 's/[0-9]\b/&,/g' >$@

$(BUILD)/ext/sql/reports.o: $(BUILD)/reports.inc

$(BUILD)/core.a: $(CORE_OBJECTS)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/tests/unit/%: tests/unit/%.c $(BUILD)/core.a
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS) -lcmocka

test: all $(UNIT_TESTS)
	DTPROF_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -q -n auto tests $(TEST_FLAGS)

clean:
	$(RM) -r $(BUILD)

.PHONY: all test clean
-include $(OBJECTS:.o=.d)
