// The names that perf's Java agent gives methods, which are the JVM's signatures.
#pragma once

#include "base/text.h"

// Appends "shop.Cart.total(int, long[])" for "Lshop/Cart;total(I[J)V". False, with nothing appended, for other text.
bool java_demangle(const char *signature, struct text *name);
