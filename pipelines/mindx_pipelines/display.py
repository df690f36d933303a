"""A run's progress: live bars on a terminal, and a line for each finished step."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.text import Text

from mindx_pipelines.engines.worker import Event

_STYLES = {"done": "green", "reused": "dim"}


@contextmanager
def live_display(names: Sequence[str]) -> Iterator[tuple[Callable[[str, Event], None], set[str]]]:
    """Yields what shows an event, and the warnings that it has shown."""
    console = Console(highlight=False, soft_wrap=True)
    width = max(map(len, names))
    bars = Progress(
        TextColumn(f"{{task.description:{width}}}", markup=False),
        BarColumn(bar_width=24),
        TimeElapsedColumn(),
        TextColumn("{task.fields[label]}", style="dim", markup=False),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    running: dict[str, tuple[TaskID, float]] = {}
    warnings: set[str] = set()
    finished: list[str] = []

    def show(name: str, event: Event) -> None:
        if event.state == "warning":
            if event.text not in warnings:
                warnings.add(event.text)
                console.print(Text(f"Warning: {event.text}", "yellow"))
        elif name not in running:
            running[name] = bars.add_task(name, total=None, label=""), time.monotonic()
        elif event.state == "running":
            # A bar that reaches its total stops its clock, and a step can have several stages.
            if event.share is not None:
                bars.update(running[name][0], total=1.001, completed=event.share, label=event.text)
        else:
            task, started = running.pop(name)
            bars.remove_task(task)
            finished.append(name)
            count = f"{len(finished)}/{len(names)}"
            state = Text(f"{event.state:9}", _STYLES.get(event.state, "red"))
            seconds = f"{time.monotonic() - started:6.1f} s"
            console.print(Text(f"{name:{width}}"), state, seconds, Text(f"{count:>6}", "dim"))

    with bars:
        yield show, warnings
