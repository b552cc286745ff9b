-- reload.lua FOLDER: runs the function of job.lua, puts next.lua in its place, and runs that.
local workload = dofile(arg[0]:match(".*/") .. "workload.lua")
local path = arg[1] .. "/job.lua"

local function before()
    dofile(path)(function() workload.spin_for(300) end)
end

local function after()
    dofile(path)(function() workload.spin_for(300) end)
end

workload.wait_for_start()
before()
assert(os.rename(arg[1] .. "/next.lua", path))
after()
