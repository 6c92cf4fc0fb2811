// A user program and a kernel in one file, for traces that are written by hand.
#define FUNCTION(name) .global name; .type name, %function; name:
#define LABEL(name) .global name; name:
    .text
FUNCTION(_start)
    mov x8, #172
LABEL(system_call)
    svc #0
LABEL(after_system_call)
    nop
LABEL(load)
    ldr x0, [x1]
LABEL(call)
    bl leaf
LABEL(after_call)
    cbz x0, _start
LABEL(jump)
    br x2
FUNCTION(leaf)
    ret
FUNCTION(vector)
    nop
LABEL(exception_return)
    eret
FUNCTION(hypercall)
    hvc #0
FUNCTION(switch_thread)
    msr contextidr_el1, x0
    isb
FUNCTION(switched)
    nop
LABEL(spin)
    b spin
