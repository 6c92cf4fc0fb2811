# The .deb and the wheel, each with the notices of its libraries. Both are for the machine that builds them.

RELEASE_DIR ?= $(BUILD)

# Debian packages with code that is linked statically, or that is all in a header.
COMPILED_IN := libiberty-dev libxxhash-dev
SHARED_LIBRARIES = $$(ext/packaging/libraries.sh $(BUILD)/needs.so $(BUILD)/bin/dtprof)
write_notices = libraries=$(SHARED_LIBRARIES) && ext/packaging/notices.sh $(1) '$(COMPILED_IN)' $$libraries

DEB_ROOT := $(abspath $(RELEASE_DIR))/deb/debian/dtprof
DEB_PROGRAMS := $(DEB_ROOT)/usr/lib/*/dtprof.so $(DEB_ROOT)/usr/bin/dtprof

deb: all
	$(RM) -r $(RELEASE_DIR)/deb
	$(MAKE) install PREFIX=/usr DESTDIR=$(DEB_ROOT)
	strip $(DEB_PROGRAMS)
	$(call write_notices,$(DEB_ROOT)/usr/share/doc/dtprof/libraries)
	(cat LICENSE && printf '\nThe notices of the libraries that dtprof uses are in /usr/share/doc/dtprof/libraries/.\n') \
	    >$(DEB_ROOT)/usr/share/doc/dtprof/copyright
	gzip -9n $(DEB_ROOT)/usr/share/man/man1/dtprof.1
	mkdir $(DEB_ROOT)/DEBIAN && touch $(DEB_ROOT)/../control
	cp $(BUILD)/needs.so $(DEB_ROOT)
	cd $(RELEASE_DIR)/deb && \
	needs=$$(dpkg-shlibdeps --warnings=0 -O $(DEB_ROOT)/needs.so $(DEB_PROGRAMS)) && \
	sources=$$(dpkg-query -W -f '$${source:Package} (= $${source:Version}), ' $(COMPILED_IN)) && printf '%s\n' \
	    'Package: dtprof' 'Version: $(VERSION)' "Architecture: $$(dpkg --print-architecture)" 'Section: devel' \
	    'Priority: optional' 'Maintainer: The dtprof authors' "Depends: sqlite3 (>= 3.40), $${needs#*=}" \
	    'Recommends: libdebuginfod1' 'Suggests: linux-perf' "Built-Using: $${sources%, }" \
	    'Description: query Linux perf recordings with SQL' >$(DEB_ROOT)/DEBIAN/control
	$(RM) $(DEB_ROOT)/needs.so
	dpkg-deb --root-owner-group --build $(DEB_ROOT) $(RELEASE_DIR)

# `bundled`, for a manylinux wheel, or `system`, for one that needs this machine's libraries and no Debian to build.
WHEEL_LIBRARIES ?= bundled
WHEEL_ROOT := $(RELEASE_DIR)/wheel
WHEEL_LICENSES := $(WHEEL_ROOT)/dtprof-$(VERSION).dist-info/licenses
# The tag names the newest glibc that any file needs.
MANYLINUX = $$(objdump -p $(WHEEL_ROOT)/dtprof/lib/* $(WHEEL_ROOT)/dtprof/bin/* | \
	sed -nE 's/.* GLIBC_([0-9]+)\.([0-9]+).*/manylinux_\1_\2/p' | sort -V | tail -n 1)

all: $(BUILD)/loader.so

$(BUILD)/loader.so: $(BUILD)/ext/sql/wheel/loader.o
	@$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $<

wheel: wheel-$(WHEEL_LIBRARIES)

wheel-files: all
	$(RM) -r $(WHEEL_ROOT) $(RELEASE_DIR)/dtprof-*.whl
	install -D -m 644 -t $(WHEEL_ROOT)/dtprof ext/python/dtprof/*.py ext/python/dtprof/py.typed
	install -D -m 644 -t $(WHEEL_LICENSES) LICENSE
	install -D -s -t $(WHEEL_ROOT)/dtprof/bin $(BUILD)/bin/dtprof
	install -D -s -t $(WHEEL_ROOT)/dtprof/lib $(BUILD)/dtprof.so $(BUILD)/loader.so

wheel-bundled: wheel-files
	$(call write_notices,$(WHEEL_LICENSES)/libraries)
	ext/packaging/bundle.sh $(WHEEL_ROOT)/dtprof $(SHARED_LIBRARIES)
	$(PYTHON) ext/packaging/backend.py $(WHEEL_ROOT) $(MANYLINUX)_$$(uname -m) $(RELEASE_DIR)

wheel-system: wheel-files
	$(PYTHON) ext/packaging/backend.py $(WHEEL_ROOT) linux_$$(uname -m) $(RELEASE_DIR)

.PHONY: deb wheel wheel-files wheel-bundled wheel-system
