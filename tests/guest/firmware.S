/*
 * The whole software of the tests' virtual machines, loaded with QEMU's -bios. It starts every
 * vCPU; vCPU k of n then writes to each page of the k-th n-th of the memory, for ever. Built with
 * HOT_SHIFT, it goes on with only the first 2^-HOT_SHIFT of that after the first sweep. Built with
 * PACE, one vCPU goes on with so many pages a second of its first 64 MB: in turn, or with SKEWED
 * drawn roughly by Zipf's law.
 */
#define ROM_BASE 0xf0000
#define ROM_SIZE 0x10000
#define APIC_ID 0xfee00020
#define APIC_SPURIOUS 0xfee000f0
#define APIC_COMMAND 0xfee00300
#define APIC_END_OF_INTERRUPT 0xfee000b0
#define APIC_TIMER 0xfee00320
#define APIC_TIMER_COUNT 0xfee00380
#define TIMER_VECTOR 0x20
#define PERIODIC 0x20000
#define TIMER_COUNT 25000000 /* 50 ms */
#define PAGES_A_TICK (PACE / 20)
#define PAGE_BITS 14
#define STACK 0x8000
#define INIT_ALL_OTHERS 0xc4500
#define START_ALL_OTHERS (0xc4600 | ROM_BASE >> 12)
#define FW_CFG_SELECT 0x510
#define FW_CFG_DATA 0x511
#define FW_CFG_RAM_SIZE 3
#define FW_CFG_CPU_COUNT 5
#define SLICE_SIZE 0x1000 /* the address at which vCPU 0 leaves it for the others */
#define LEGACY_END 0x100000
#define PAGE_SIZE 0x1000
#define HUGE_PAGE_SIZE 0x200000

/* Reads the low 32 bits of one of QEMU's settings into eax. */
.macro read_setting key
    mov $FW_CFG_SELECT, %dx
    mov $\key, %ax
    out %ax, %dx
    mov $FW_CFG_DATA, %dx
    .rept 4
    in %dx, %al
    ror $8, %eax
    .endr
.endm

    .code16
    .globl _start
_start:
    cli
    lgdtl %cs:gdt_pointer - _start
    mov $1, %eax /* protected mode, caches on */
    mov %eax, %cr0
    ljmpl $8, $ROM_BASE + protected_mode - _start

    .code32
protected_mode:
    mov $16, %ax
    mov %ax, %ds
    mov APIC_ID, %ebx
    shr $24, %ebx
    jnz find_slice

    read_setting FW_CFG_CPU_COUNT
    movzwl %ax, %ecx
    read_setting FW_CFG_RAM_SIZE
    xor %edx, %edx
    div %ecx
    mov %eax, SLICE_SIZE
    movl $0x1ff, APIC_SPURIOUS
    movl $INIT_ALL_OTHERS, APIC_COMMAND
    movl $START_ALL_OTHERS, APIC_COMMAND

find_slice:
    mov SLICE_SIZE, %edi
    imul %edi, %ebx
    add %ebx, %edi
    test %ebx, %ebx
    jnz sweep
    mov $LEGACY_END, %ebx
sweep:
    mov %ebx, %esi
1:  incl (%esi)
    add $PAGE_SIZE, %esi
    cmp %edi, %esi
    jb 1b
#ifdef PACE
    movl $(8 << 16) + (tick - _start), TIMER_VECTOR * 8 /* an interrupt gate, in the table at 0 */
    movl $ROM_BASE + 0x8e00, TIMER_VECTOR * 8 + 4
    mov %ds, %ax
    mov %ax, %ss
    movl $PERIODIC + TIMER_VECTOR, APIC_TIMER
    movl $TIMER_COUNT, APIC_TIMER_COUNT
    mov $'R', %al /* for -debugcon: all memory is there */
    out %al, $0xe9
rest:
    mov $STACK, %esp
    sti
    hlt
tick:
    movl $0, APIC_END_OF_INTERRUPT
    mov $PAGES_A_TICK, %ebp
#ifdef SKEWED
    /* A rank has any number of bits with the same chance, and ranks are scattered over the memory. */
1:  imul $1664525, %ebx
    add $1013904223, %ebx
    mov $PAGE_BITS, %eax
    mul %ebx
    mov %ebx, %esi
    shr $10, %esi
    and $(1 << PAGE_BITS) - 1, %esi
    mov %edx, %ecx
    shr %cl, %esi
    imul $7919, %esi
#else
1:  inc %ebx
    mov %ebx, %esi
#endif
    and $(1 << PAGE_BITS) - 1, %esi
    shl $12, %esi
    incl LEGACY_END(%esi)
    dec %ebp
    jnz 1b
    jmp rest
#endif
#ifdef HOT_SHIFT
    mov SLICE_SIZE, %edi
    shr $HOT_SHIFT, %edi
    add %ebx, %edi
    and $-HUGE_PAGE_SIZE, %edi /* the skipped first MB must not push it into one more huge page */
#endif
    jmp sweep

    .balign 8
gdt:
    .quad 0
    .quad 0x00cf9b000000ffff /* flat code */
    .quad 0x00cf93000000ffff /* flat data */
gdt_pointer:
    .word gdt_pointer - gdt - 1
    .long ROM_BASE + gdt - _start

    .code16
    .org ROM_SIZE - 16 /* the reset vector */
    ljmp $ROM_BASE >> 4, $0
    .org ROM_SIZE
