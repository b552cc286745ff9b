-- What the Lua workloads share. Each says "ready", starts when its stdin ends, and measures work
-- in CPU time.
local workload = {}

function workload.wait_for_start()
    io.write("ready\n")
    io.flush()
    io.read("*a")
end

function workload.cpu_ms()
    return 1000 * os.clock()
end

function workload.spin_for(ms)
    local finish, sum = workload.cpu_ms() + ms, 0
    while workload.cpu_ms() < finish do
        for done = 1, 20000 do sum = sum + done end
    end
    return sum
end

return workload
