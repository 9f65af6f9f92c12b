-- A job with `by`. It stays in its queue while any subset is unclaimed, so every free process
-- takes a share in it. A share has a record and a lease as a job does, and fits one subset at a time.

-- Give the share the job's next subset, if there is one.
local function take_subset(job, share_id)
  local subset = call('LPOP', key('todo', job.id))
  if subset then write('job', share_id, {subset = subset, started_at = now}) end
  if call('EXISTS', key('todo', job.id)) == 1 then
    join_queue(job)
  else
    leave_queue(job.size, job.owner, job.id)
  end
  return subset
end

local function start_share(job, worker)
  if job.status == 'queued' then
    enter_status(job, 'running', {attempts = 1, started_at = now, stage = 'fitting subsets'})
  end
  local id = job.id .. '.' .. call('INCR', key('sequence'))
  write('job', id, {
    id = id, parent = job.id, status = 'running', attempts = 1, worker = worker, size = job.size,
    time_limit_ms = job.time_limit_ms,
  })
  call('SADD', key('shares', job.id), id)
  take_subset(job, id)
  return id
end

-- Store the outcome of the share's subset: its line, and its fit or else its error.
-- The job ends with its last subset, and has failed only if none was fitted.
local function settle(share, line, fit, error)
  local job = read('job', share.parent)
  local left = job.subsets - job.fitted - job.failed
  local size, released = #line + #fit, math.floor(job.reserved / left)
  write('subsets', job.id, {['line:' .. share.subset] = line})
  if not error then write('subsets', job.id, {['fit:' .. share.subset] = fit}) end
  call('HINCRBY', key('job', job.id), error and 'failed' or 'fitted', 1)
  call('HINCRBY', key('job', job.id), 'bytes', size)
  call('HINCRBY', key('job', job.id), 'reserved', 0 - released)
  call('HINCRBY', key('stored'), job.owner, size)
  call('HINCRBY', key('reserved'), job.owner, 0 - released)
  call('HINCRBY', key('totals'), 'run_ms', now - share.started_at)
  call('HINCRBY', key('totals'), 'subsets', 1)
  write('job', job.id, {progress = 1 - (left - 1) / job.subsets})
  job = read('job', job.id)
  if left == 1 and job.fitted == '0' then
    conclude(job, 'failed', {error = error})
  elseif left == 1 then
    conclude(job, 'succeeded', {})
  end
  return job
end

-- The next three take a running job or a share. For a share, they bear on its subset alone.

local function fail(held, error)
  if not held.parent then return conclude(held, 'failed', {error = error}) end
  settle(held, '{"error":' .. error .. '}', '', error)
  end_share(held.parent, held.id)
  wake_a_worker()
end

local function hand_back(held)
  if not held.parent then return enqueue(held) end
  call('LPUSH', key('todo', held.parent), held.subset)
  end_share(held.parent, held.id)
  join_queue(read('job', held.parent))
  wake_a_worker()
end

local function count_crash(held)
  if not held.parent then return call('HINCRBY', key('job', held.id), 'crashes', 1) end
  return call('HINCRBY', key('subsets', held.parent), 'crashes:' .. held.subset, 1)
end
