from multiprocessing import Pipe

import pytest

from mindx.steps.spec import Step
from mindx_pipelines.engines.local import MOST_ON_A_GPU, run_locally
from mindx_pipelines.engines.worker import Event


class InstantWorker:
    def __init__(self):
        self.connection, self._theirs = Pipe()
        self.receive = self.connection.recv

    def start(self, step, arguments):
        self._theirs.send(Event("done"))

    def stop(self):
        self.connection.close()
        self._theirs.close()


@pytest.mark.parametrize(
    ("cores", "names", "expected"),
    [
        (2, "gates-1 gates-2 invariance", "invariance:2 gates-1:1 gates-2:1"),
        (2, "path gates-1 gates-2 invariance", "path:1 gates-1:1 gates-2:1 invariance:1"),
        (2, "gates-1 gates-2 gates-3", "gates-1:1 gates-2:1 gates-3:2"),
        (1, "gates-1 invariance", "gates-1:1 invariance:1"),
        (5, "gates-1 gates-2 invariance", "gates-1:1 gates-2:2 invariance:2"),
    ],
)
def test_steps_share_the_cores_and_a_lone_one_goes_before_shards(cores, names, expected):
    steps, started = [Step(name=own, kind=own.partition("-")[0]) for own in names.split()], []

    def arguments(step, threads):
        started.append(f"{step.name}:{threads}")
        return []

    run_locally(steps, arguments, InstantWorker, cores, lambda name, event: None)
    assert started == expected.split()


@pytest.mark.parametrize(("cores", "expected"), [(1, 1), (64, MOST_ON_A_GPU)])
def test_few_workers_ever_use_the_gpu_however_many_cores_there_are(cores, expected):
    steps = [Step(name=f"{kind}-{n}", kind=kind) for n in range(20) for kind in ("gates", "pool")]
    workers = {"gates": [], "pool": []}

    class Noted(InstantWorker):
        def start(self, step, arguments):
            workers[step.kind].append(self)
            super().start(step, arguments)

    on_gpu = {step.name for step in steps if step.kind == "gates"}
    run_locally(steps, lambda step, threads: [], Noted, cores, lambda name, event: None, on_gpu)
    assert len(workers["gates"]) == len(workers["pool"]) == 20
    assert len(set(workers["gates"])) == expected
    assert len(set(workers["pool"])) == min(cores, 20)
