-- worker.lua FOLDER: loads job.lua, and on its release forks a worker, which runs that function.
local workload = dofile(arg[0]:match(".*/") .. "workload.lua")
local ffi = require("ffi")
local job = dofile(arg[1] .. "/job.lua")

ffi.cdef("int fork(void); int wait(int *);")
workload.wait_for_start()
if ffi.C.fork() == 0 then
    job(function() workload.spin_for(600) end)
else
    ffi.C.wait(nil)
end
