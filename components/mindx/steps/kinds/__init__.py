"""One module a kind of step. Each has `run(job)`, which fills `job.out`."""
