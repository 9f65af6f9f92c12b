-- What workers do. An attempt may write only while it is its job's current one.

local function large_jobs_on(worker)
  local count = 0
  for _, id in ipairs(call('ZRANGE', key('leases'), 0, -1)) do
    local job = call('HMGET', key('job', id), 'worker', 'size')
    if job[1] == worker and job[2] == 'large' then count = count + 1 end
  end
  return count
end

local function current(a)
  local job = read('job', a.id)
  if job.status == 'running' and tonumber(job.attempts) == a.attempt then return job end
end

-- Start the oldest job. A worker has one process more than a.large_slots, kept for small jobs.
function operations.claim(a)
  allow_when_full()
  if call('EXISTS', key('draining', a.worker)) == 1 then return wake_a_worker() end
  local first = call('ZRANGE', key('queue', 'small'), 0, 0, 'WITHSCORES')
  local large = call('ZRANGE', key('queue', 'large'), 0, 0, 'WITHSCORES')
  local large_is_older = large[1] and (not first[1] or tonumber(large[2]) < tonumber(first[2]))
  if large_is_older and large_jobs_on(a.worker) < a.large_slots then first = large end
  if not first[1] then return nil end

  local job = read('job', first[1])
  enter_status(job, 'running', {attempts = job.attempts + 1, worker = a.worker, started_at = now})
  call('ZADD', key('leases'), now + a.lease_ms, job.id)
  wake_a_worker()
  return reply('job', job.id)
end

-- Report progress and extend the lease. Answers nil if the attempt must stop.
function operations.renew(a)
  allow_when_full()
  local job = current(a)
  if not job then return nil end
  if now > job.started_at + job.time_limit_ms then
    return conclude(job, 'failed', {error = a.overtime})
  end
  if now > tonumber(call('GET', key('draining', job.worker)) or now) then return enqueue(job) end
  write('job', job.id, {stage = a.stage, progress = a.progress})
  call('ZADD', key('leases'), now + a.lease_ms, job.id)
  return {'ok', true}
end

function operations.finish(a, result)
  allow_when_full()
  local job = current(a)
  if not job then return nil end
  if a.error then
    conclude(job, 'failed', {error = a.error})
  else
    call('SET', key('result', job.id), result)
    call('HINCRBY', key('stored'), job.owner, #result)
    conclude(job, 'succeeded', {progress = 1, bytes = job.bytes + #result})
  end
  call('HINCRBY', key('totals'), 'run_ms', now - job.started_at)
  return {'ok', true}
end

function operations.heartbeat(a)
  allow_when_full()
  if call('EXISTS', key('draining', a.worker)) == 0 then
    call('ZADD', key('workers'), now + a.alive_ms, a.worker)
  end
end

-- The worker takes no more jobs, and hands back those still running after a.grace_ms.
function operations.drain(a)
  allow_when_full()
  call('SET', key('draining', a.worker), now + a.grace_ms, 'NX', 'PX', a.grace_ms + 600000)
  call('ZREM', key('workers'), a.worker)
end
