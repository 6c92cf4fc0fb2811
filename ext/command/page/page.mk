# Files that the programs hold as text. The page and the extension share the flame graph's script.
FLAME_SCRIPT := ext/sql/pictures/flame_graph.js
as_c_string = { od -An -v -td1 $(1); echo 0; } | sed 's/[0-9]\b/&,/g'

$(BUILD)/flame_graph.js.inc: $(FLAME_SCRIPT)
	@mkdir -p $(@D)
	@$(call as_c_string,$<) >$@

$(BUILD)/ext/sql/pictures/flame_graph.o: $(BUILD)/flame_graph.js.inc

GENERATED += $(BUILD)/flame_graph.js.inc
