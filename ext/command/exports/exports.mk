# pprof's messages are compiled from profile.proto, and its files are compressed with gzip.
PROFILE_MESSAGES := $(BUILD)/profile.pb-c

$(PROFILE_MESSAGES).c $(PROFILE_MESSAGES).h &: ext/command/exports/profile.proto | $(SETUP)
	@mkdir -p $(BUILD)
	@protoc-c -I$(<D) --c_out=$(BUILD) $<

$(PROFILE_MESSAGES).o: $(PROFILE_MESSAGES).c
	@echo "  CC $<"
	@$(CC) $(PROJECT_FLAGS) -fPIC $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/ext/command/exports/pprof.o $(BUILD)/ext/command/exports/pprof_profile.o: $(PROFILE_MESSAGES).h

GENERATED += $(PROFILE_MESSAGES).h
COMMAND_OBJECTS += $(PROFILE_MESSAGES).o
COMMAND_LIBRARIES += -lprotobuf-c -ldeflate
