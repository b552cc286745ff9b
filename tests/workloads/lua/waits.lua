-- waits.lua: waits for the start in a coroutine, and then naps.
local workload = dofile(arg[0]:match(".*/") .. "workload.lua")
local ffi = require("ffi")

ffi.cdef("int usleep(unsigned int microseconds);")

local function sleep_long()
    workload.wait_for_start()
end

local function nap()
    ffi.C.usleep(2000)
end

coroutine.wrap(sleep_long)()
while true do nap() end
