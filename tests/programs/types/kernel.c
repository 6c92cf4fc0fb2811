// A small kernel, for types that come from BTF. The notes are as in accesses.c: `//=` lists the members that the
// function below accesses, leaving out those that its prototype and its calls cannot show.
#define CASE __attribute__((noipa))
#define EXTERNAL __attribute__((noipa))
#define UNUSED __attribute__((unused))
#define container_of(pointer, type, member) ((type *)((char *)(pointer) - __builtin_offsetof(type, member)))

__attribute__((section("__ksymtab"), used)) static const long exported = 1;

typedef struct {
    int counter;
} atomic_t;
typedef struct {
    unsigned long bits;
} pte_t;
struct list_head {
    struct list_head *next, *prev;
};
struct mutex {
    long owner;
    struct list_head waiters;
};
struct queue {
    int lock;
    long length;
};
struct mm_struct {
    long users;
    atomic_t count;
    unsigned dirty : 1, state : 3;
};
struct task_struct {
    long flags;
    struct mm_struct *mm;
    int pid;
};
struct file {
    long position;
    void *private_data;
    const struct operations *operations;
};
struct operations {
    void (*open)(struct file *);
    struct mm_struct *(*owner)(struct task_struct *);
};
struct pipe {
    struct mutex mutex;
    struct queue readers;
    int head, tail;
};
struct sock {
    long family, state;
};
struct tcp_sock {
    struct sock sk;
    int window;
    long sent;
};
struct udp_sock {
    struct sock sk;
    long pending;
    long corked;
};
struct inode {
    long number, size;
};
struct disk_inode {
    long block;
    struct inode inode;
};
struct hotdata {
    long budget, limit;
} hotdata;
struct rq {
    long clock;
    unsigned running;
};

struct shapes {
    char grid[3][5];
    union {
        long whole;
        struct {
            short low;
            signed char high : 4;
        };
    };
    enum mode { OFF, ON } mode : 2;
    const volatile unsigned long long *const pointer;
    int (*handler)(struct file *, const char *, ...);
    struct unknown *opaque;
    pte_t entries[2];
    double ratio;
    struct list_head tail[];
} * shapes;
struct udp_sock *udp;

// So that the linker makes an address table, which r2 points into on powerpc.
extern long missing __attribute__((weak));
long *address_of_missing(void)
{
    return &missing;
}

EXTERNAL void mutex_lock(struct mutex *mutex)
{
    mutex->owner = 1;
}
EXTERNAL void wake(struct queue *queue)
{
    queue->length = 0;
}
EXTERNAL void put_mm(struct mm_struct *mm)
{
    mm->users--;
}
EXTERNAL void *allocate(void)
{
    return shapes;
}
EXTERNAL struct task_struct *find_task(int pid)
{
    return (void *)(long)pid;
}

//= struct task_struct: mm
//= struct mm_struct: count.counter
CASE int from_parameter(UNUSED int first, struct task_struct *task)
{
    return task->mm->count.counter;
}

//= struct task_struct: pid
CASE int from_result(void)
{
    return find_task(1)->pid;
}

//= struct file: operations
//= struct operations: owner
//= struct mm_struct: users
CASE long from_indirect_result(struct file *file)
{
    return file->operations->owner(0)->users;
}

//= struct mm_struct: count.counter
CASE void passed_later(void)
{
    struct mm_struct *mm = allocate();
    mm->count.counter = 1;
    put_mm(mm);
}

//= struct mm_struct: users
//= struct task_struct: mm
CASE void stored_later(struct task_struct *task)
{
    struct mm_struct *mm = allocate();
    mm->users = 1;
    task->mm = mm;
}

//= struct file: private_data
//= struct pipe: tail
CASE int from_members_passed(struct file *file)
{
    struct pipe *pipe = file->private_data;
    mutex_lock(&pipe->mutex);
    wake(&pipe->readers);
    return pipe->tail;
}

//= struct disk_inode: block
CASE long around_parameter(struct inode *inode)
{
    return container_of(inode, struct disk_inode, inode)->block;
}

// Both kinds of socket have such a member, and the function's name tells.
//= struct tcp_sock: sent
CASE long tcp_sent(struct sock *sk)
{
    return ((struct tcp_sock *)sk)->sent;
}

//? no matching member
CASE long either_socket(struct sock *sk)
{
    return ((struct tcp_sock *)sk)->sent;
}

//? untyped pointer
CASE long nothing_shows(void *data)
{
    return ((struct task_struct *)data)->flags;
}

//= struct hotdata: limit
CASE long named_as_its_struct(void)
{
    return hotdata.limit;
}

// The clone loses its first parameter, so the prototype would take the task for a file.
#undef CASE
#define CASE static __attribute__((noinline))
//= struct task_struct: pid, flags, mm
CASE long cloned(UNUSED struct file *file, struct task_struct *task)
{
    return task->mm ? task->pid : task->flags;
}

EXTERNAL long calls_clone(struct file *file, struct task_struct *task)
{
    return cloned(file, task) + 1;
}

EXTERNAL long after_struct(pte_t pte, struct task_struct *task)
{
    return task->flags + pte.bits;
}

#ifdef __x86_64__
__attribute__((section(".data..percpu"))) struct rq runqueues;
__attribute__((section(".data..percpu"))) struct task_struct *current_task;

EXTERNAL int current_pid(void)
{
    struct task_struct *task;
    asm("mov %%gs:%1, %0" : "=r"(task) : "m"(current_task));
    return task->pid;
}

EXTERNAL void count_running(void)
{
    asm("incl %%gs:%0" : "+m"(runqueues.running));
}

// A static branch that is off: only the table leads to its code.
EXTERNAL long switched(struct task_struct *task)
{
    asm goto("1: .nops 5\n .pushsection __jump_table, \"a\"\n .long 1b - ., %l0 - .\n .quad 0\n .popsection" :: ::on);
    return 0;
on:
    return task->pid;
}

asm(".text\n .globl __fentry__, __x86_return_thunk, __x86_indirect_thunk_rax\n"
    "__fentry__: ret\n __x86_return_thunk: ret\n __x86_indirect_thunk_rax: jmp *%rax\n"
    ".type in_assembly, @function\n in_assembly: mov 8(%rdi), %rax\n ret\n .size in_assembly, . - in_assembly");

EXTERNAL int third_argument(UNUSED long a, UNUSED long b, struct task_struct *task)
{
    return task->pid;
}
#elif defined __powerpc64__
struct paca_struct {
    long lock;
    struct task_struct *__current;
};
register struct paca_struct *local_paca asm("r13");
struct paca_struct *first_paca;
EXTERNAL int current_pid(void)
{
    return local_paca->__current->pid;
}
#elif defined __aarch64__
EXTERNAL int current_pid(void)
{
    struct task_struct *task;
    asm("mrs %0, sp_el0" : "=r"(task));
    return task->pid;
}
#endif
