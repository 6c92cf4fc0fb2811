// Which type and field each instruction of one binary accesses. A function is analysed when one of its addresses is
// first asked for, and no answer depends on the order of the questions. One thread at a time: each of a binary's
// readers has an analysis of its own.
#pragma once

#include "base/task.h"
#include "binary/binary.h"
#include "types/type.h"
#include "types/typing.h"

// For the binary's first reader.
struct analysis *analysis_create(struct binary *binary);
// For another of its readers, whose thread may work alongside. It gives the same answers. `first` must outlive it.
struct analysis *analysis_create_beside(const struct analysis *first, unsigned reader);
void analysis_free(struct analysis *analysis);

// Compilers describe a C++ class only in the binary that has its vtable. An analysis is shared by all recordings of its
// binary, so it never looks elsewhere, and marks the typings that this may have cost with `may_borrow`. For those, a
// recording asks a borrower: a second analysis of the binary, which takes such classes from the recording's `others`
// that the binary links to. NULL if there are none, or if memory ran out.
// A borrower uses `own` and the others, so it may be asked only while they live and no other thread uses them.
struct analysis *analysis_create_borrower(struct analysis *own, struct analysis *const *others, size_t count);

// Lives as long as the analysis. NULL only if the task failed.
const struct typing *analysis_type_at(struct analysis *analysis, uint64_t address, struct task *task);
// As analysis_type_at, for a sample whose data address lies in the static data of `data_owner`'s binary, at the
// link-time address `data_address`. Adds the variable, the array index or the enclosing object, unless that would
// contradict the instruction. Lives as long as both analyses.
const struct typing *analysis_type_with_data(struct analysis *analysis, uint64_t address, struct analysis *data_owner,
                                             uint64_t data_address, struct task *task);

// As layout_named_types, for the analysis's binary.
bool analysis_named_types(struct analysis *analysis, const char *name, type_list *types, struct task *task);
// A short cut past that, which reads every unit: a type that has a name, by its id or that of a member, if some typing
// has named it so far. Else NULL, which says nothing about the binary.
struct type *analysis_met_type(struct analysis *analysis, int64_t id);
