# The `dtprof` command.
COMMAND_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard ext/command/*.c ext/command/*/*.c))
COMMAND_LIBRARIES := -lsqlite3
-include $(wildcard ext/command/*/*.mk) $(COMMAND_OBJECTS:.o=.d)

write_launcher = sed 's|@EXTENSION@|$(1)/dtprof.so|' ext/command/dtprof.sh >"$(2)" && chmod 755 "$(2)"

$(BUILD)/bin/dtprof: ext/command/dtprof.sh $(COMMAND_OBJECTS)
	@mkdir -p $(@D)
	@$(call write_launcher,$(abspath $(BUILD)),$@)

install-command: all
	install -D -m 644 docs/dtprof.1 "$(DESTDIR)$(PREFIX)/share/man/man1/dtprof.1"
	install -d "$(DESTDIR)$(PREFIX)/bin"
	$(call write_launcher,$(EXTENSION_DIR),$(DESTDIR)$(PREFIX)/bin/dtprof)

uninstall-command:
	$(RM) "$(DESTDIR)$(PREFIX)/bin/dtprof" "$(DESTDIR)$(PREFIX)/share/man/man1/dtprof.1"

.PHONY: install-command uninstall-command
