// A32 and T32 code, for traces that are written by hand.
#define LABEL(name) .global name; name:
    .syntax unified
    .text
    .arm
LABEL(_start)
    mov r0, #1
LABEL(to_thumb)
    .word 0xfa000000 + (thumb - . - 8) / 4 // blx thumb
LABEL(back)
    mov r7, #20
LABEL(system_call)
    svc #0
LABEL(after_system_call)
    nop
LABEL(vector)
    nop
LABEL(exception_return)
    movs pc, lr
    .thumb
thumb:
LABEL(in_thumb)
    push {lr}
LABEL(loop)
    subs.w r0, r0, #1
LABEL(loop_branch)
    bne 1f
    b 2f
1:  it gt
LABEL(conditional)
    bgt loop_start
2:
LABEL(thumb_return)
    pop {pc}
.set loop_start, thumb + 2
