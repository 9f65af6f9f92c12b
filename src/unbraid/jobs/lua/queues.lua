-- Queued jobs. For each size, every owner has a queue, oldest first, and owners take turns.

local SIZES = {'small', 'large'}

local function join_queue(job)
  call('ZADD', key('queue', job.size, job.owner), job.number, job.id) -- A retry keeps its place.
  local last_turn = call('HGET', key('served'), job.owner) or 0
  call('ZADD', key('turns', job.size), 'NX', last_turn, job.owner)
end

local function leave_queue(size, owner, id)
  call('ZREM', key('queue', size, owner), id)
  if call('EXISTS', key('queue', size, owner)) == 0 then call('ZREM', key('turns', size), owner) end
end

-- Take the oldest job of the owner who has gone longest without a turn, or nil.
local function next_in_turn(size)
  while true do
    local owner = call('ZRANGE', key('turns', size), 0, 0)[1]
    if not owner then return nil end
    local id, turn = call('ZRANGE', key('queue', size, owner), 0, 0)[1], call('INCR', key('sequence'))
    call('HSET', key('served'), owner, turn)
    call('ZADD', key('turns', size), turn, owner)
    leave_queue(size, owner, id)
    local job = read('job', id)
    if job.id and not job.finished_at then return job end -- In an upgrade, an older API may end it.
  end
end

local function others_wait(size, owner)
  return call('ZCARD', key('turns', size)) > (call('ZSCORE', key('turns', size), owner) and 1 or 0)
end

local function count_queued()
  local count = 0
  for _, size in ipairs(SIZES) do
    for _, owner in ipairs(call('ZRANGE', key('turns', size), 0, -1)) do
      count = count + call('ZCARD', key('queue', size, owner))
    end
  end
  return count
end

-- Format 1 had one queue of each size for all owners.
local function migrate_queues()
  for _, size in ipairs(SIZES) do
    for _, id in ipairs(call('ZRANGE', key('queue', size), 0, 999)) do
      local job = read('job', id)
      if job.status == 'queued' then join_queue(job) end
      call('ZREM', key('queue', size), id)
    end
  end
end

-- Have the script's caller send a Celery message, unless there is no job or one is on its way.
local function wake_a_worker()
  must_wake = call('EXISTS', key('turns', 'small'), key('turns', 'large')) > 0
    and call('EXISTS', key('celery')) == 0
end
