-- Makes wrk check every response. Its arguments are the seconds to run, the method, the target, a file with the
-- request's body, the right status and, if the body matters, a file with the right body.
-- A header with a value such as {1..1000} takes each of those numbers in turn.
-- It ends by printing the counts of right responses, wrong ones and socket errors, and a wrong one.

local ffi = require("ffi")
ffi.cdef("struct timespec { long seconds, nanoseconds; }; int clock_gettime(int, struct timespec *);")

local CLOCK_MONOTONIC = 1
local DRAIN_SECONDS = 0.05
local threads, clock = {}, ffi.new("struct timespec")

local function now()
    ffi.C.clock_gettime(CLOCK_MONOTONIC, clock)
    return tonumber(clock.seconds) + tonumber(clock.nanoseconds) / 1e9
end

local function contents(path)
    local file = assert(io.open(path, "rb"))
    local text = file:read("*a")
    file:close()
    return text
end

function setup(thread)
    table.insert(threads, thread)
end

function init(arguments)
    local body = contents(arguments[4])
    local call = wrk.format(arguments[2], arguments[3], nil, body ~= "" and body or nil)
    calls, sent = {}, 0
    for number = 1, tonumber(call:match(": {1%.%.(%d+)}\r\n") or 1) do
        calls[number] = call:gsub(": {1%.%.%d+}\r\n", ": " .. number .. "\r\n", 1)
    end
    last_call_at = now() + tonumber(arguments[1]) - DRAIN_SECONDS
    right_status = tonumber(arguments[5])
    right_body = arguments[6] and contents(arguments[6])
    right, wrong, example = 0, 0, ""
end

-- Callers fall silent just before the end. Hanging up in mid-call would make a proxy drop its connections to the
-- API, and pay for new handshakes in the next turn.
function request()
    sent = sent + 1
    return now() < last_call_at and calls[sent % #calls + 1] or ""
end

function response(status, _, body)
    if status == right_status and (not right_body or body == right_body) then
        right = right + 1
    else
        wrong = wrong + 1
        example = string.format("a %d with the body '%s'", status, (body or ""):sub(1, 300):gsub("%s", " "))
    end
end

function done(summary)
    local thread, errors = threads[1], summary.errors
    local failed = errors.connect + errors.read + errors.write + errors.timeout
    print(string.format("%d %d %d %s", thread:get("right"), thread:get("wrong"), failed, thread:get("example")))
end
