-- What workers do. An attempt may write only while it is its job's current one.

local SMALL_JOB_MS = 3000

-- A worker has one process more than a.large_slots, kept for small jobs.
local function has_large_slot(worker, a)
  local count = 0
  for _, id in ipairs(call('ZRANGE', key('leases'), 0, -1)) do
    local job = call('HMGET', key('job', id), 'worker', 'size')
    if job[1] == worker and job[2] == 'large' then count = count + 1 end
  end
  return count < a.large_slots
end

local function current(a)
  local job = read('job', a.id)
  if job.status == 'running' and tonumber(job.attempts) == a.attempt then return job end
end

function operations.claim(a)
  if call('EXISTS', key('draining', a.worker)) == 1 then return wake_a_worker() end
  local job = has_large_slot(a.worker, a) and next_in_turn('large') or next_in_turn('small')
  if not job then return nil end
  local id = job.subsets and start_share(job, a.worker) or job.id
  if not job.subsets then
    enter_status(job, 'running', {attempts = job.attempts + 1, worker = a.worker, started_at = now})
  end
  call('ZADD', key('leases'), now + a.lease_ms, id)
  wake_a_worker()
  return {'ok', {call('HGETALL', key('job', job.id)), id, call('HGET', key('job', id), 'subset')}}
end

-- Report progress and extend the lease. Answers nil if the attempt must stop.
function operations.renew(a)
  local job = current(a)
  if not job then return nil end
  if now > job.started_at + job.time_limit_ms then
    return fail(job, a.overtime)
  end
  if now > tonumber(call('GET', key('draining', job.worker)) or now) then return hand_back(job) end
  if job.size == 'small' and now > job.started_at + SMALL_JOB_MS then
    -- It has proved large. With no slot for that, it gives way as soon as another owner waits.
    if has_large_slot(job.worker, a) then
      job.size = 'large'
    elseif others_wait('small', job.owner) then
      job.size = 'large'
      write('job', job.id, {size = job.size})
      return enqueue(job)
    end
  end
  write('job', job.id, {stage = a.stage, progress = a.progress, size = job.size})
  call('ZADD', key('leases'), now + a.lease_ms, job.id)
  return {'ok', true}
end

function operations.finish(a, result)
  local job = current(a)
  if not job then return nil end
  if a.error then
    conclude(job.parent and read('job', job.parent) or job, 'failed', {error = a.error})
  else
    call('SET', key('result', job.id), result)
    call('HINCRBY', key('stored'), job.owner, #result)
    conclude(job, 'succeeded', {progress = 1, bytes = job.bytes + #result, fit_format = a.fit_format})
  end
  call('HINCRBY', key('totals'), 'run_ms', now - job.started_at)
  return {'ok', true}
end

-- Answers the share's next subset, or nil once the share has ended. It is safe to repeat.
function operations.finish_subset(a, fit)
  local share = current(a)
  if not share then return nil end
  if tonumber(share.subset) ~= a.subset then return {'ok', share.subset} end
  local job = settle(share, a.line, fit, a.error)
  local must_leave = call('EXISTS', key('draining', share.worker)) == 1
    or (a.gives_way and others_wait(job.size, job.owner))
  local subset = not must_leave and take_subset(job, share.id)
  if subset then return {'ok', subset} end
  end_share(job.id, share.id)
  wake_a_worker()
end

-- From each of a worker's pool processes, to show that it is not frozen.
function operations.pulse(a)
  call('SET', key('pulse', a.worker), 1, 'PX', a.alive_ms)
end

-- From a worker's main process. The worker counts as alive while its last pulse does.
function operations.heartbeat(a)
  local left = call('PTTL', key('pulse', a.worker))
  if left > 0 and call('EXISTS', key('draining', a.worker)) == 0 then
    call('ZADD', key('workers'), now + left, a.worker)
  end
end

-- The worker takes no more jobs, and hands back those still running after a.grace_ms.
function operations.drain(a)
  call('SET', key('draining', a.worker), now + a.grace_ms, 'NX', 'PX', a.grace_ms + 600000)
  call('ZREM', key('workers'), a.worker)
end
