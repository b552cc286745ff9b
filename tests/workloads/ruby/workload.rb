# What the Ruby workloads share. Each says "ready", starts when its stdin ends, and measures work
# in CPU time.

def wait_for_start
  $stdout.syswrite("ready\n")
  $stdin.read
end

def cpu_ms
  Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :float_millisecond)
end

def count(limit = 20_000)
  done = 0
  done += 1 while done < limit
end

def count_for(ms)
  finish = cpu_ms + ms
  count while cpu_ms < finish
end
