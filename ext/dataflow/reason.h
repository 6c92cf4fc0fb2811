// Why an instruction has no type. docs/types.md explains each. Their order means nothing.
#pragma once

enum reason {
    REASON_NONE,
    REASON_NO_ACCESS,
    REASON_NOT_DECODED,
    REASON_NO_DEBUG_INFO,
    REASON_REGISTER_SAVE,
    REASON_SPILL,
    REASON_CANARY,
    REASON_ADDRESS_TABLE,
    REASON_CONSTANT,
    REASON_UNNAMED_STACK,
    REASON_UNNAMED_STATIC,
    REASON_UNTYPED,
    REASON_CONFLICT,
    REASON_NO_MEMBER,
    REASON_TOO_COMPLEX,
    REASON_COUNT,
};
