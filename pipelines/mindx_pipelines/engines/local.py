"""Runs the DAG on this machine's cores."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from graphlib import TopologicalSorter
from multiprocessing.connection import Connection, wait
from typing import Any, Protocol

from mindx.errors import InputError, StepFailedError
from mindx.steps.spec import Step
from mindx_pipelines.engines.worker import Event

# A worker that has used the GPU holds some of its memory until it ends: sixteen held 43 GB.
MOST_ON_A_GPU = 4


class Worker(Protocol):
    """Runs one step at a time. `connection` is readable when there is an event to receive."""

    connection: "Connection[Any, Any]"

    def start(self, step: Step, arguments: Sequence[str]) -> None: ...
    def receive(self) -> Event: ...
    def stop(self) -> None: ...


def run_locally(
    steps: Sequence[Step],
    arguments: Callable[[Step, int], Sequence[str]],
    new_worker: Callable[[], Worker],
    cores: int,
    show: Callable[[str, Event], None],
    on_gpu: Collection[str] = (),
) -> None:
    """Run every step, with at most `cores` threads at work at any time.

    The steps named in `on_gpu` share a few workers of their own.
    After a failure nothing new starts, and running steps finish so that their work is kept.
    """
    by_name = {step.name: step for step in steps}
    place = {name: number for number, name in enumerate(by_name)}
    graph = TopologicalSorter({step.name: step.needs for step in steps})
    graph.prepare()
    ready: list[str] = []
    idle: dict[bool, list[Worker]] = {False: [], True: []}
    busy: dict[Worker, tuple[str, int]] = {}
    failure: Exception | None = None

    with ExitStack() as workers:

        def hire() -> Worker:
            workers.callback((worker := new_worker()).stop)
            return worker

        # These get ready while the first worker reads the data.
        idle[False] += [hire() for _ in range(1 if on_gpu else min(2, cores))]
        idle[True] += [hire() for _ in range(min(MOST_ON_A_GPU, cores, len(on_gpu)))]
        while busy or (graph.is_active() and not failure):
            ready = sorted([*ready, *graph.get_ready()], key=place.__getitem__)
            free = cores - sum(threads for _, threads in busy.values())
            held_back = [name for name in ready if name in on_gpu][len(idle[True]) :]
            able = [by_name[name] for name in ready if name not in held_back]
            starting = [] if failure else _next_round(able, free, cores)
            while starting:
                threads = free // len(starting)
                name, free = starting.pop(0).name, free - threads
                ready.remove(name)
                show(name, Event("running"))
                worker = own.pop(0) if (own := idle[name in on_gpu]) else hire()
                worker.start(by_name[name], arguments(by_name[name], threads))
                busy[worker] = name, threads

            heard = wait([worker.connection for worker in busy])
            for worker in [worker for worker in busy if worker.connection in heard]:
                name, event = busy[worker][0], worker.receive()
                show(name, event)
                if event.state in ("running", "warning"):
                    continue
                del busy[worker]
                idle[name in on_gpu].append(worker)
                if event.state == "bad input":
                    failure = failure or InputError(event.text)
                elif event.state == "failed":
                    failure = failure or StepFailedError(f"Step {name} failed: {event.text}")
                else:
                    graph.done(name)
    if failure:
        raise failure


def _next_round(ready: list[Step], free: int, cores: int) -> list[Step]:
    """Shards that fill the cores would leave a step beside them to end alone, so it goes first."""
    kinds = Counter(step.kind for step in ready)
    others = [step for step in ready if kinds[step.kind] != cores]
    return others if free == cores and 0 < len(others) < cores else ready[:free]
