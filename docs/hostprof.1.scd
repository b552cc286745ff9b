hostprof(1)

# NAME

hostprof - show where CPU time goes, as kernel and user stacks

# SYNOPSIS

*hostprof* [*record*] [_OPTIONS_] [*--* _COMMAND_...]++
*hostprof check* [_OPTIONS_]++
*hostprof report* [_OPTIONS_] [_FILE_|_FOLDER_...]++
*hostprof diff* [_OPTIONS_] _BEFORE_ _AFTER_++
*hostprof diff* [_OPTIONS_] _FOLDER_ *--since* _TIME_++
*hostprof top* [_OPTIONS_]++
*hostprof agent* [_OPTIONS_]++
*hostprof jmaps* [_OPTIONS_] [_PID_...]++
*hostprof fdtransfer* *--socket* _PATH_ *--pid* _PID_|*--uid* _UID_ [_OPTIONS_]

# DESCRIPTION

hostprof samples the CPUs with eBPF, and unwinds and names each stack. Programs
need neither frame pointers nor a restart. Data goes to stdout, and the log to
stderr. Files are written whole or not at all.

Times are written 10 (seconds), 500ms, 1.5s, 2m, 1h or 1d, and sizes 65536, 64K,
128M or 1G.

# COMMANDS

*record*
	Profile the host, chosen processes, or a command. This is the default. It
	runs until *-d* has passed, what it profiles has ended, or SIGINT, SIGTERM
	or SIGHUP arrives, and then writes the profile. It needs root, or the
	capabilities that *check* names.

*check*
	Say what works on this host, and how to fix the rest. It records nothing,
	and takes *-e*, *-F* and *--btf*.

*report*
	Merge, filter and convert profiles. It reads collapsed stacks, pprof,
	the output of *perf script* and Node's .cpuprofile,
	gzipped or not, and the agent's folder; without _FILE_, stdin. It needs no
	privilege.

*diff*
	Compare two profiles: changes in self and total time, and stacks that are
	new or gone. It reads what *report* reads. With one _FOLDER_ or one pprof
	file, it compares a window with the equally long one before it.

*top*
	Show the hottest processes or containers and their functions, refreshed
	each second. Press ? for the keys. Without a terminal, it prints a table
	each second. It takes the options of *record* for sampling, filters and
	stacks, and runs no command.

*agent*
	Profile continuously, one profile an interval. It takes the options of
	*record*, with 19 Hz as the default rate, and runs no command. SIGTERM
	writes and sends the last interval.

*jmaps*
	Write /tmp/perf-_PID_.map for these JVMs, or for all, in any container, so
	that perf, bcc and bpftrace can name Java methods. It prints each map's path.

*fdtransfer*
	Open perf events and kallsyms for an unprivileged process that runs
	async-profiler, and pass it the descriptors. It gets events of its own
	threads only. A served process learns kernel addresses.

# OPTIONS

## Sampling

*-d*, *--duration* _TIME_
	Stop after this time.

*--mode* cpu|off-cpu|wall
	Measure time on a CPU (the default), time that threads spend waiting, or
	both. The last two count microseconds, and refuse *-c* and *--idle*.
	off-cpu takes no *-e*; wall takes events that keep time.

*--mode* heap
	Measure the bytes that are allocated during the run and not freed. It places
	breakpoints in allocators, which slows each call by microseconds, so it needs
	*-p*, *-t*, *--container*, *--pod*, *--cgroup*, *--unit* or a command. Go's
	heap is read without breakpoints. Only *record* has this mode.

*--min-wait* _TIME_
	With off-cpu or wall, keep only the waits that are at least this long.
	*report* and *diff* take it too.

*--wakers*
	With off-cpu or wall, put the stack of whoever ended each wait on top of it,
	such as the holder of a lock.

*-F*, *--frequency* _HZ_
	Samples a second on each CPU. The default is 99.

*-c*, *--period* _N_
	One sample every _N_ events, in place of *-F*. With *--mode* heap, every
	_N_ bytes; the default is 512K.

*-e*, *--event* _NAME_[,_NAME_...]
	Hardware and software events, by perf's names. The first that delivers
	samples is used. The default is cpu-clock,task-clock,cycles.

*-e* syscall:_NAME_|_SUBSYSTEM_:_NAME_|kprobe:_FUNCTION_|uprobe:_FILE_:_FUNCTION_
	Count the calls of a system call, a tracepoint or a function, by stack. Up
	to 5000 a second are all taken, and beyond that the counts are estimates. A
	uprobe places a breakpoint, so it needs *-p*, *-t*, *--container*, *--pod*,
	*--cgroup*, *--unit* or a command.

*--no-verify*
	Use the first event that opens, without testing that it fires.

*--btf* _FILE_
	The kernel's BTF, if it has none of its own.

## Filters

A sample must match every kind of filter that is given, and one value of each
kind. All are repeatable.

*-p*, *--pid* _PID_[,_PID_...]
	These processes and their descendants.

*-t*, *--tid* _TID_[,_TID_...]
	These threads.

*-C*, *--cpu* _LIST_
	These CPUs, such as 0,4-7.

*--comm* _GLOB_
	Processes with such a name.

*--app* _GLOB_
	Processes that run such a script, module, jar, main class or executable.

*--unit* _GLOB_
	Processes in such a unit of systemd.

*--cgroup* _PATH_
	This cgroup and those below it.

*--container* _ID_|_NAME_
	The container with this name, or whose id starts with these 12 or more
	digits, also if it starts later.

*--pod* [_NAMESPACE_/]_GLOB_
	The pods with such a name, also those that start later.

*--idle*
	Also the time that CPUs are idle.

## Stacks

*-U*, *--user-only*
	Leave out kernel frames and kernel threads.

*-K*, *--kernel-only*
	Only time in the kernel, without user frames.

*--unwind* full|fp
	Unwind by each file's tables (the default), or by frame pointers alone,
	which is cheaper, and right only where all code has them.

*--stack-bytes* _SIZE_
	The most stack that one sample copies, up to 256K. Without it, a deep stack
	gets up to 1 MiB more than the usual 64K.

*--inlines*
	Show inlined functions, where there is debug information.

*--lines*
	Add (file:line) to frames, where it is known.

*--debug-dir* _DIR_
	Also look here for separate debug files. It may be the root of an unpacked
	package. Repeatable.

*--group-by* _KEY_[,_KEY_...]
	The root frames, in order: comm (the default), pid, thread, tid, cpu,
	container, pod, app, unit, cgroup, host.

*--max-memory* _SIZE_
	The most resident memory plus BPF maps, such as 64M. Near it, caches are
	evicted and then detail is dropped, which the summary counts. A recording
	has no limit by default; the agent has 128M and 3M more for each CPU past
	32, but at most three quarters of its cgroup's limit.

*--max-cpu* _PERCENT_
	The most CPU time, as a share of the host. Past it the rate is lowered, and
	each sample counts for more. A recording has no limit by default; the agent
	has 1.

## Output

*-o*, *--output* _FILE_
	Where the profile goes; - is stdout, the default. The ending picks the
	format. Repeatable.

*--format* _NAME_
	One of those under *FORMATS*. With one output, it overrides the file's
	ending. With several, it applies to stdout and to endings that name no format.

*--hostname* _NAME_
	The name of the host in profiles and pushes, in place of its UTS name.

*--summary* _FILE_
	Write the account of a recording, as JSON.

## For top

*--window* _TIME_
	Show this much of the past, 1s to 60s. The default is 5s.

*--sort* self|total
	The order of functions. The default is self.

*--plain*
	Print a table each second, as without a terminal.

*--output-dir* _DIR_
	Where the key w saves flame graphs. The default is the working directory.

## For agent: intervals and files

*--interval* _TIME_
	One profile each. The default is 60s.

*--output-dir* _DIR_
	Write time-stamped files here, and a link latest._EXT_. They are pprof,
	unless *--format* says otherwise.

*--keep* _SIZE_
	Past this, remove the oldest of those files. By default all are kept, and
	none is written that would use the last 1 GiB or 5% of the disk.

## For agent: pushes

*--push* _KIND_=_URL_
	Send each profile to the server with this base URL. _KIND_ is pyroscope,
	parca or otlp. Repeatable. http_proxy, https_proxy and no_proxy are heeded.

*--label* _KEY_=_VALUE_
	Add this label to each push. Repeatable.

*--header-file* [_URL_=]_FILE_
	Send these headers, one a line. The file is read for each request. If the
	servers differ in scheme, host or port, _URL_ must say whose they are.
	Repeatable.

*--ca-file* _FILE_
	Trust the certificates in this file, in place of the system's.

*--push-timeout* _TIME_
	Give up a request after this long, and try again later. The default is 15s.

*--spool-dir* _DIR_
	Keep unsent profiles here, across restarts. The default is
	/var/lib/hostprof/spool; with none, they wait in memory.

*--spool-size* _SIZE_
	Past this, drop the oldest of them. The default is 256M.

## For agent: the HTTP server

*--listen* _ADDR_:_PORT_
	Serve /healthz, /metrics, /debug/pprof/profile?seconds=N and
	/profile?since=TIME&format=NAME, with the filters of *report*.

*--token-file* _FILE_
	Serve profiles only to requests with this bearer token. Without one, they
	are served only on loopback, to root and to whoever started the agent.

## For report and diff

They also take *--pid*, *--comm*, *--app*, *--unit*, *--cgroup*, *--container*,
*--pod* and *--group-by*, which go by the labels of pprof.

*--since* _TIME_
	Only from then on. _TIME_ is 10m (ago), 14:05, 2026-01-31T14:05:30Z, or +2.5s
	from the start of the data. Without a zone, it is local time.

*--until* _TIME_
	Only up to such a time.

*--host* _GLOB_
	Only the samples of hosts with such a name.

*--include* _REGEX_
	Keep only the stacks that match, in a frame or as a;b;c. Repeatable.

*--exclude* _REGEX_
	Leave out the stacks that match. Repeatable.

*--hide* _REGEX_
	Remove these frames; their time goes to the caller. Repeatable.

*--callers* _REGEX_
	One function's callers and callees, merged.

*--debug-dir* _DIR_
	Name the file+0x.. frames of pprof from the debug files here, by build id.
	Repeatable. The servers in *DEBUGINFOD_URLS* are asked too.

*--inlines*, *--lines*
	Add inlined functions, and (file:line), from the same files.

*--reverse*
	Turn stacks leaf first, to see who calls a function.

*--sample-index* _NAME_
	Which value of a pprof file counts, such as *alloc_space*; or which event of
	*perf script*.

*--title* _TEXT_
	The title of a flame graph or table.

*--normalize*
	For *diff*: scale _BEFORE_ to the total of _AFTER_.

*--fail-if-grown* _PERCENT_
	For *diff*: exit with 4 if a function's total grew by more than this, beyond
	sampling noise.

*--function* _REGEX_
	With *--fail-if-grown*, judge only these functions. Repeatable.

## For jmaps

*--in-container*
	Write to each JVM's own /tmp, under the pid that it has there. No link is
	followed.

## For fdtransfer

*--socket* _PATH_
	Listen here. A leading @ makes it an abstract name.

*-p*, *--pid* _PID_
	Serve this one process, until it hangs up or ends.

*--uid* _UID_
	Serve all processes of this user, until stopped.

*--timeout* _TIME_
	With *--pid*, give up if it has not connected by then. The default is 30s.

*--background*
	Return once the socket is ready, and go on serving.

## General

*-q*, *--quiet*
	Log only errors and warnings.

*-v*, *--verbose*
	Log more detail.

*-h*, *--help*
	Show the command's help.

*-V*, *--version*
	Show the version.

# FORMATS

*collapsed* (.folded, .collapsed, .col, .txt)
	A line for each stack, root first, and its count.

*pprof* (.pb.gz, .pprof, .prof, .pgo)
	For go tool pprof and profile stores.

*html* (.html)
	A flame graph to zoom and search, in one file that needs no network.

*svg* (.svg)
	A flame graph as a picture.

*firefox* (.json)
	A track for each thread, for the Firefox Profiler, Perfetto and speedscope.

*otlp* (.otlp)
	OpenTelemetry's profiles.

*overview*
	One screen: the heaviest apps, and their top functions. A terminal gets this
	unless *--format* is given.

*csv* (.csv)
	A row for each function.

*table* (.table)
	The top functions by self and total time.

# FRAMES

name\_[k], name\_[j], name\_[i]
	A kernel function, Java or other code that a JIT made, an inlined function.

name (file)\_[p], \_[js], \_[rb], \_[php], \_[pl], \_[lua]
	A function of Python, JavaScript, Ruby, PHP, Perl or Lua.

name\_[net], name\_[erl]
	A method of .NET, a function of Erlang or Elixir.

file+0x4a10
	A function without a symbol. *addr2line*(1) names it, given the unstripped
	file.

\[truncated]
	The stack's outer frames are missing.

\[unknown]
	Code in memory that nothing describes.

\[exec], [exit]
	The process had no user stack just then.

\[sleep], [io-wait], [runnable], [throttled]
	The end of a wait's stack: interruptible, uninterruptible, for a CPU, or
	over a CPU quota.

\[woken by]
	With *--wakers*, the thread that ended the wait follows, or [interrupt], and
	then its stack.

# EXIT STATUS

0 if done, 1 if something failed, 2 for wrong usage, 3 if this host cannot
profile, and 4 if *--fail-if-grown* found growth. With a _COMMAND_, a written
profile yields the command's status.

# ENVIRONMENT

*DEBUGINFOD_URLS*
	Servers from which missing debug files are fetched, while recording or by
	*report* and *diff*. Without it, none are fetched.

*DEBUGINFOD_CACHE_PATH*, *DEBUGINFOD_MAXSIZE*
	Where those files are kept, and the most bytes of one; by default
	~/.cache/debuginfod_client and 1 GiB.

*DEBUGINFOD_TIMEOUT*, *DEBUGINFOD_MAXTIME*
	The most seconds for each 100 KiB of a download, and for all of it; by
	default 90 s and a day.

*HOSTPROF\_OPTION\_NAME*
	For *agent*: a long option that the command line does not give, as in
	HOSTPROF_OUTPUT_DIR. A switch takes true or false, and a repeatable option
	one value a line.

*NO_COLOR*
	Turns colour off.

*SSL_CERT_FILE*
	The certificates to trust, in place of the system's.

*SUDO_UID*, *SUDO_GID*
	Profiles belong to this user and group. New folders get the group.

# EXAMPLES

A flame graph of the whole host:

	sudo hostprof -d 10 -o host.html

One process, for pprof and as a table:

	sudo hostprof -p 1234 -d 30 -o app.pb.gz -o - --format table

What a process has leaked in a minute:

	sudo hostprof --mode heap -p 1234 -d 60 -o leaks.html

What one service did a while ago, from the agent's folder:

	sudo hostprof report /var/lib/hostprof/profiles --since 15m --app cart.py

What changed between two releases:

	hostprof diff --normalize old.pb.gz new.pb.gz -o change.svg

# SEE ALSO

*perf-record*(1), *addr2line*(1), *perf_event_open*(2)

The full manual is in the docs folder of hostprof's source.
