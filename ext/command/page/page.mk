# Files that the programs hold as text. The page and the extension share the flame graph's script.
PAGE := ext/command/page
FLAME_SCRIPT := ext/sql/pictures/flame_graph.js
PAGE_SCRIPTS := $(FLAME_SCRIPT) $(addprefix $(PAGE)/,elements.js links.js summary.js timeline.js flame.js fields.js \
	heat_maps.js code.js page.js)
EMBEDDED := $(addprefix $(BUILD)/,flame_graph.js.inc parts.sql.inc page.html.inc)

# The page's policy names its script and its style by the hash of their text, which starts with the tag's newline.
policy_hash = $$({ echo; cat $(1); } | sha256sum | cut -c -64 | tr a-f A-F | basenc --base16 -d | base64)

$(BUILD)/page.html: $(PAGE)/page.html $(PAGE)/page.css $(PAGE_SCRIPTS)
	@mkdir -p $(@D)
	@cat $(PAGE_SCRIPTS) | sed -e "s|@SCRIPT_HASH@|$(call policy_hash,$(PAGE_SCRIPTS))|" \
	    -e "s|@STYLE_HASH@|$(call policy_hash,$(PAGE)/page.css)|" \
	    -e '/^<style>/r $(PAGE)/page.css' -e '/^<script>/r /dev/stdin' $< >$@

$(BUILD)/flame_graph.js.inc: $(FLAME_SCRIPT)
$(BUILD)/parts.sql.inc: $(PAGE)/parts.sql
$(BUILD)/page.html.inc: $(BUILD)/page.html

$(EMBEDDED):
	@mkdir -p $(@D)
	@{ od -An -v -td1 $^; echo 0; } | sed 's/[0-9]\b/&,/g' >$@

$(BUILD)/ext/sql/pictures/flame_graph.o: $(BUILD)/flame_graph.js.inc
$(BUILD)/$(PAGE)/parts.o: $(BUILD)/parts.sql.inc
$(BUILD)/$(PAGE)/page.o: $(BUILD)/page.html.inc

GENERATED += $(EMBEDDED)
