#include "base/late_library.h"
#include "lifting.h"

#include <capstone/capstone.h>
#include <inttypes.h>

#define CAPSTONE_FUNCTIONS(F) F(cs_open) F(cs_close) F(cs_disasm_iter)
LATE_LIBRARY(capstone, SONAME_capstone, CAPSTONE_FUNCTIONS);

const char *access_name(enum access access)
{
    static const char *const names[] = {NULL, "load", "store", "load-store"};
    return names[access];
}

const char *branch_kind_name(enum branch_kind kind)
{
    static const char *const names[] = {NULL,  "call", "return", "jcc",    "jmp",     "syscall", "sysret",
                                        "int", "iret", "async",  "hw int", "tx abrt", "vmentry"};
    return names[kind];
}

void printer_close(struct printer *printer)
{
    if (printer->capstone)
        capstone.cs_close(&printer->capstone);
    *printer = (struct printer){0};
}

static bool open_capstone(struct printer *printer, const struct capstone_request *request)
{
    if (printer->capstone && printer->architecture == request->architecture && printer->mode == request->mode)
        return true;
    printer_close(printer);
    if (!late_load(capstone))
        return false;
    printer->architecture = request->architecture;
    printer->mode = request->mode;
    cs_err error = capstone.cs_open(request->architecture, request->mode, &printer->capstone);
    if (error == CS_ERR_MEM)
        memory_note_failure();
    return error == CS_ERR_OK;
}

static void add_operand(const struct capstone_request *request, const char *operand, size_t size, struct text *operands)
{
    const char *number = operand + (*operand == '#');
    bool is_negative = *number == '-';
    if (!request->in_decimal || !starts_with(number + is_negative, "0x")) {
        text_append(operands, operand, size);
        return;
    }
    char *rest;
    uint64_t value = strtoull(number + is_negative, &rest, 16);
    text_append(operands, operand, number - operand);
    text_format(operands, "%" PRId64, (int64_t)(is_negative ? -value : value));
    text_append(operands, rest, operand + size - rest);
}

bool print_with_capstone(struct printer *printer, const struct capstone_request *request, struct text *mnemonic,
                         struct text *operands)
{
    cs_insn decoded = {0};
    const uint8_t *bytes = request->word;
    size_t size = 4;
    uint64_t address = request->address;
    if (!open_capstone(printer, request) ||
        !capstone.cs_disasm_iter(printer->capstone, &bytes, &size, &address, &decoded))
        return false;
    text_add(mnemonic, decoded.mnemonic);
    for (const char *operand = decoded.op_str + strspn(decoded.op_str, " "); *operand;) {
        size_t length = strcspn(operand, ",");
        if (!operand[length] && request->target != UNKNOWN)
            text_format(operands, "0x%" PRIx64, request->target);
        else
            add_operand(request, operand, length, operands);
        operand += length;
        if (*operand)
            text_add(operands, request->separator);
        operand += strspn(operand, ", ");
    }
    return true;
}
