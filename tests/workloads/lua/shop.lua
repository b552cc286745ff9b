-- What nginx runs for each request: three stages, of which two use OpenResty's libraries.
local lrucache = require("resty.lrucache")
local profile = require("jit.profile")
local cache = lrucache.new(50)
local shop, counts = {}, {}

local function parse(order)
    local items = {}
    for number = 1, 100 do
        items[number] = ngx.re.match(order .. number, [[(\w+)-(\w+)-(\d+)$]], "jo")[3]
    end
    return items
end

local function price(items)
    local sum = 0
    for _, item in ipairs(items) do
        local value = tonumber(item)
        for step = 1, 1000 do sum = sum + value % step end
    end
    return sum
end

local function render(items)
    local lines = {}
    for number, item in ipairs(items) do
        cache:set(item, ngx.md5(item))
        lines[number] = ("<li>%s</li>"):format((cache:get(item)))
    end
    return table.concat(lines), #lines
end

function shop.serve()
    local items = parse("a-long-list-of-apples-and-pears-")
    ngx.sleep(0)
    ngx.say(price(items), (render(items)))
end

local function count(thread, samples)
    for name in profile.dumpstack(thread, "f;", 100):gmatch("[^;]+") do
        counts[name] = (counts[name] or 0) + samples
    end
end

-- The first request starts LuaJIT's own profiler. Each tells the samples of the stages so far.
function shop.profile()
    if not shop.is_profiled then profile.start("fi1", count) end
    shop.is_profiled = true
    ngx.say(counts.parse or 0, " ", counts.price or 0, " ", counts.render or 0)
end

return shop
