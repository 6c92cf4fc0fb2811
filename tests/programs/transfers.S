// x86 code for traces that are written packet by packet. It is never run, and is the same in 32 and in 64 bits.
#define LABEL(name) .globl name; .type name, @function; name:

LABEL(_start)           nop
LABEL(call_leaf)        call leaf
LABEL(after_call)       nop
LABEL(choice)           jz chosen
LABEL(not_chosen)       nop
LABEL(chosen)           .byte 0xff, 0xe0 // jmp *%rax
LABEL(leaf)             ret

LABEL(find_self)        call 1f
1:                      .byte 0x58 // pop %rax
LABEL(self_return)      ret
LABEL(call_find_self)   call find_self
LABEL(after_find_self)  nop

LABEL(recurse)          jz unwind
                        call recurse
LABEL(unwind)           ret

LABEL(copy)             nop
LABEL(repeated)         rep movsb
LABEL(enter_kernel)     syscall
LABEL(after_syscall)    int $0x80
LABEL(after_int)        nop

LABEL(transaction)      xbegin fallback
LABEL(speculated)       nop
LABEL(commit)           xend
LABEL(fallback)         nop

// In 32 bits, `dec %eax` and a `mov` with four bytes; in 64, one `mov` with eight.
LABEL(either_width)     .byte 0x48, 0xb8, 0, 0, 0, 0, 0x90, 0x90, 0x90, 0x90
LABEL(far_return)       lret

LABEL(write_values)     ptwrite %eax
                        nop
LABEL(second_write)     ptwrite %eax
LABEL(after_writes)     nop

LABEL(spin)             jmp spin

// As perf's manual emulates ptwrite.
LABEL(spell)            jmp 1f
                        ud2
                        .ascii "perf,ptwrite  "
1:                      .rept 64
                        shl %eax
                        jc 2f
2:
                        .endr
LABEL(spelled)          ret

// For a kernel.
LABEL(system_call)      nop
LABEL(leave_kernel)     sysretl
LABEL(interrupt)        iretl
LABEL(enter_guest)      vmresume
LABEL(schedule)         jz 1f
1:                      jz 1f
1:                      jmp __switch_to
LABEL(__switch_to)      jz 1f
1:
LABEL(switched)         sysretl
LABEL(static_key)       nop
LABEL(key_site)         .byte 0x66, 0x90
LABEL(key_off)          nop
LABEL(key_on)           sysretl
                        .fill 16, 1, 0x90
