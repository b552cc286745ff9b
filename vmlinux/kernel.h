/*
 * The kernel's types, with only the fields that the BPF programs use. CO-RE finds each field in
 * the running kernel by its name, so neither order nor completeness matters here.
 */
#pragma once

#include <linux/types.h>

#define MAX_RT_PRIO 100
#define MM_FILEPAGES 0
#define MM_ANONPAGES 1
#define MM_SHMEMPAGES 3
#define PF_EXITING 0x00000004
#define PF_KTHREAD 0x00200000
#define SA_ONSTACK 0x08000000
#define SEND_SIG_PRIV 1
#define SIGKILL 9
#define SIGURG 23
#define SIGNAL_GROUP_EXIT 0x00000004
#define TASK_RUNNING 0x0000
#define TASK_INTERRUPTIBLE 0x0001
#define TASK_UNINTERRUPTIBLE 0x0002
#define TASK_DEAD 0x0080
#define TASK_NOLOAD 0x0400
#define UNLIMITED_PAGES (1LL << 46) /* below PAGE_COUNTER_MAX for any size of page */
#define TIF_32BIT 22 /* on arm64 */
#define TS_COMPAT 0x0002 /* on x86 */

/* What an iterator's program is given. The kernel keeps these places. */
struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
	int counter;
} atomic_t;

typedef struct {
	long counter;
} atomic_long_t;

struct list_head {
	struct list_head *next;
};

struct pid_namespace {
	struct task_struct *child_reaper;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct percpu_counter {
	__s64 count;
};

struct mm_rss_stat {
	atomic_long_t count[4];
};

struct mm_struct___before_6_2 { // NOLINT(bugprone-reserved-identifier,cert-dcl*)
	struct mm_rss_stat rss_stat;
};

struct mm_struct {
	struct percpu_counter rss_stat[4];
	unsigned long start_code, end_code, start_data, end_data;
	unsigned long start_stack;
	unsigned long exec_vm;
	struct file *exe_file;
};

struct signal_struct {
	atomic_t live;
	int group_exit_code;
	struct mm_struct *oom_mm;
	unsigned int flags;
};

struct sigaction {
	unsigned long sa_flags;
};

struct k_sigaction {
	struct sigaction sa;
};

struct sighand_struct {
	struct k_sigaction action[64];
};

struct file_lock {
	struct list_head fl_list;
	unsigned char fl_type;
};

struct file_lock_core {
	struct list_head flc_list;
	unsigned char flc_type;
};

struct file_lock_context {
	struct list_head flc_lease;
};

struct fdtable {
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct inode {
	struct file_lock_context *i_flctx;
	unsigned long i_ino;
	long long i_size;
	unsigned int i_generation;
};

struct file {
	struct inode *f_inode;
};

struct dentry {
	struct inode *d_inode;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct vfsmount mnt;
	int mnt_id;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct fs_struct {
	struct path root;
};

struct kernfs_node {
	const char *name;
	__u64 id;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup_subsys {
	const char *name;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys *ss;
	struct cgroup_subsys_state *parent;
};

struct page_counter {
	atomic_long_t usage;
	unsigned long max;
};

struct mem_cgroup {
	struct cgroup_subsys_state css;
	struct page_counter memory;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
	struct list_head cgrp_links;
};

struct thread_struct {
#if defined(__TARGET_ARCH_x86)
	unsigned long fsbase;
#elif defined(__TARGET_ARCH_arm64)
	struct {
		unsigned long tp_value;
	} uw;
#endif
};

struct rq {
	__u64 clock, clock_task, clock_pelt;
	unsigned long lost_idle_time;
};

struct cfs_rq {
	struct rq *rq;
	int throttle_count;
	__u64 throttled_clock_task, throttled_clock_task_time; /* before 5.19, unless patched */
	__u64 throttled_clock_pelt, throttled_clock_pelt_time;
	__u64 throttled_clock_self, throttled_clock_self_time; /* from 6.6 */
};

struct thread_info {
	unsigned long flags;
#if defined(__TARGET_ARCH_x86)
	__u32 status;
#endif
};

struct sched_entity {
	__u64 sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

struct task_struct {
	long state; /* before 5.14; a type of its own would cost the loader another search */
	unsigned int __state; // NOLINT(bugprone-reserved-identifier,cert-dcl*)
	int on_cpu, wake_cpu, prio;
	struct sched_entity se;
	unsigned long nvcsw, nivcsw;
	void *stack;
	unsigned int flags;
	struct mm_struct *mm;
	int exit_code;
	unsigned int sched_contributes_to_load : 1;
	unsigned int in_execve : 1;
	int pid;
	int tgid;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	__u64 start_time;
	char comm[16];
	struct fs_struct *fs;
	struct files_struct *files;
	struct signal_struct *signal;
	struct sighand_struct *sighand;
	unsigned long sas_ss_sp;
	unsigned long sas_ss_size;
	__u64 self_exec_id;
	struct css_set *cgroups;
	struct thread_struct thread;
	struct thread_info thread_info;
};

#pragma clang attribute pop
