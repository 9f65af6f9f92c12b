-- A job's life: queued, running under a lease, ended. The record is the truth.

local MAX_CRASHES = 3

local function leave_status(job)
  call('ZREM', key('list', 'job', job.owner, job.status), job.id)
  leave_queue(job.size, job.owner, job.id)
  call('ZREM', key('leases'), job.id)
  call('HDEL', key('job', job.id), 'stage')
end

local function enter_status(job, status, fields)
  leave_status(job)
  job.status, fields.status = status, status
  write('job', job.id, fields)
  call('ZADD', key('list', 'job', job.owner, status), job.number, job.id)
end

local function enqueue(job)
  enter_status(job, 'queued', {progress = 0})
  join_queue(job)
  wake_a_worker()
end

local function end_share(job_id, share_id)
  call('UNLINK', key('job', share_id))
  call('ZREM', key('leases'), share_id)
  call('SREM', key('shares', job_id), share_id)
end

local function conclude(job, status, fields)
  for _, id in ipairs(call('SMEMBERS', key('shares', job.id))) do end_share(job.id, id) end
  call('UNLINK', key('todo', job.id))
  fields.finished_at = now
  enter_status(job, status, fields)
  expire_at('job', job.id, now + job.retention_ms)
  if job.dataset then
    call('SREM', key('users', job.dataset), job.id)
    keep_dataset_until(job.dataset, now + job.retention_ms)
  end
  call('HINCRBY', key('reserved'), job.owner, 0 - (job.reserved or 0))
  call('HINCRBY', key('totals'), status, 1)
  call('PUBLISH', key('ended'), job.id)
  wake_a_worker()
end

local function cancel(job)
  if job.status == 'queued' or job.status == 'running' then conclude(job, 'canceled', {}) end
end

local function erase_job(job)
  leave_status(job)
  erase('job', job)
end

function operations.submit(a)
  local function objection()
    if a.record.dataset and read('dataset', a.record.dataset).owner ~= a.owner then
      return refuse('dataset_not_found')
    end
    if call('ZCARD', key('list', 'job', a.owner, 'queued')) >= a.max_queued_jobs then
      return refuse('too_many_queued_jobs')
    end
  end
  return create(a, objection, function(job)
    if job.dataset then call('SADD', key('users', job.dataset), job.id) end
    call('HINCRBY', key('reserved'), job.owner, job.reserved)
    for subset = 0, (job.subsets or 0) - 1 do call('RPUSH', key('todo', job.id), subset) end
    enqueue(job)
  end)
end

function operations.cancel(a)
  local job = read('job', a.id)
  if job.owner ~= a.owner then return refuse('job_not_found') end
  cancel(job)
end

function operations.delete_job(a)
  local job = read('job', a.id)
  if job.owner ~= a.owner then return refuse('job_not_found') end
  cancel(job)
  erase_job(job)
end
