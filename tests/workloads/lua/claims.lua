-- claims.lua PATH...: runs a chunk under the name of each file, which it does not open.
local workload = dofile(arg[0]:match(".*/") .. "workload.lua")

workload.wait_for_start()
for _ = 1, 3 do
    for _, path in ipairs(arg) do
        local job = loadstring("return function(work) work() end", "@" .. path)()
        job(function() workload.spin_for(10) end)
    end
end
workload.spin_for(200) -- files are read only while it lives
