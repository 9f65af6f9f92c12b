-- The sweep, which every API and worker runs each second, and the figures for monitoring.

local SWEEP_GAP_MS = 3000

local function due(set)
  return call('ZRANGEBYSCORE', set, '-inf', now, 'LIMIT', 0, 200)
end

-- Requeue or fail the jobs whose lease has lapsed, and answer their ids.
local function recover_jobs(a)
  if now - (call('GETSET', key('swept_at'), now) or 0) > SWEEP_GAP_MS then
    -- Redis may have been down, when no worker could renew: give each a moment to.
    for _, id in ipairs(call('ZRANGEBYSCORE', key('leases'), '-inf', now + SWEEP_GAP_MS)) do
      call('ZADD', key('leases'), now + SWEEP_GAP_MS, id)
    end
  end
  local lapsed = due(key('leases'))
  for _, id in ipairs(lapsed) do
    call('HINCRBY', key('totals'), 'lapsed', 1)
    local held = read('job', id)
    if count_crash(held) < MAX_CRASHES then hand_back(held) else fail(held, a.crashed) end
  end
  return lapsed
end

local function expire_records()
  for _, id in ipairs(due(key('expiry', 'job'))) do erase_job(read('job', id)) end
  for _, id in ipairs(due(key('expiry', 'dataset'))) do
    local dataset = read('dataset', id)
    if in_use(id) then
      keep_dataset_until(id, now + dataset.retention_ms)
    else
      erase('dataset', dataset)
    end
  end
  call('ZREMRANGEBYSCORE', key('workers'), '-inf', now)
end

function operations.sweep(a)
  migrate_queues()
  local lapsed = recover_jobs(a)
  expire_records()
  wake_a_worker()
  return {'ok', lapsed}
end

-- True for only one of the processes that ask at about the same time.
function operations.may_rewrite()
  return {'ok', call('SET', key('rewriting'), 1, 'NX', 'PX', SWEEP_GAP_MS)}
end

function operations.census()
  local figures = call('HGETALL', key('totals'))
  local stored = 0
  for _, bytes in ipairs(call('HVALS', key('stored'))) do stored = stored + bytes end
  for name, value in pairs({
    queued = count_queued(),
    running = call('ZCARD', key('leases')),
    workers = call('ZCOUNT', key('workers'), now, '+inf'),
    stored_bytes = stored,
  }) do
    table.insert(figures, name)
    table.insert(figures, value)
  end
  return {'ok', figures}
end

local answer = operations[ARGV[1]](cjson.decode(ARGV[2]), ARGV[3])
return {must_wake, answer or false}
