# The `dtprof` command. It loads the extension like any other host, and shares only ext/base/ with it.
COMMAND_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard ext/command/*.c ext/command/*/*.c))
COMMAND_LIBRARIES := -lsqlite3
-include $(wildcard ext/command/*/*.mk) $(COMMAND_OBJECTS:.o=.d)

$(BUILD)/base.a: $(filter $(BUILD)/ext/base/%,$(OBJECTS))
	@$(RM) $@
	@$(AR) rcs $@ $^

$(BUILD)/bin/dtprof: $(COMMAND_OBJECTS) $(BUILD)/base.a
	@mkdir -p $(@D)
	@echo "  LD $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -Wl,--as-needed $(COMMAND_LIBRARIES) -pthread $(LDLIBS)

INSTALLED_COMMAND = $(DESTDIR)$(PREFIX)/bin/dtprof
INSTALLED_MANUAL = $(DESTDIR)$(PREFIX)/share/man/man1/dtprof.1
INSTALLED_COMPLETION = $(DESTDIR)$(PREFIX)/share/bash-completion/completions/dtprof
# The command looks for the extension here, wherever `.load dtprof` wants it.
INSTALLED_LINK = $(DESTDIR)$(PREFIX)/lib/dtprof.so

install-command: all
	install -D $(BUILD)/bin/dtprof "$(INSTALLED_COMMAND)"
	install -D -m 644 docs/dtprof.1 "$(INSTALLED_MANUAL)"
	install -D -m 644 ext/command/completion.sh "$(INSTALLED_COMPLETION)"
ifneq ($(abspath $(EXTENSION_DIR)),$(abspath $(PREFIX)/lib))
	install -d "$(DESTDIR)$(PREFIX)/lib"
	ln -sfr "$(DESTDIR)$(EXTENSION_DIR)/dtprof.so" "$(INSTALLED_LINK)"
endif

uninstall-command:
	$(RM) "$(INSTALLED_COMMAND)" "$(INSTALLED_MANUAL)" "$(INSTALLED_COMPLETION)" "$(INSTALLED_LINK)"

.PHONY: install-command uninstall-command
