/* Built twice, with a call at the same address in both. The first build has a frame pointer, and
 * the second keeps a number in that register. */
#ifndef SECOND
#define SET_REGISTER "mov %rsp, %rbp\n.cfi_def_cfa_register %rbp\n"
#else
#define SET_REGISTER "push $8\npop %rbp\n"
#endif

#ifdef __x86_64__
__asm__(".text\n.globl plugin_work\n.type plugin_work, @function\nplugin_work:\n"
        ".cfi_startproc\npush %rbp\n.cfi_def_cfa_offset 16\n.cfi_offset %rbp, -16\n" SET_REGISTER
        "call gpu_kernel@PLT\npop %rbp\n.cfi_def_cfa %rsp, 8\nret\n.cfi_endproc\n"
        ".size plugin_work, . - plugin_work\n");
#endif

const char setting[] = SET_REGISTER;
