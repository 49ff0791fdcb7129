"""These are the progress bars of `survey sync` and `survey free`."""

from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from survey.sync.protocol import Progress


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Yield a function that shows progress in a terminal, with a bar for each step."""
    console = Console(stderr=True)
    bars = rich.progress.Progress(
        *rich.progress.Progress.get_default_columns(),
        rich.progress.MofNCompleteColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    tasks: dict[str, rich.progress.TaskID] = {}

    def advance(step: str, done: int, total: int) -> None:
        if step not in tasks:
            tasks[step] = bars.add_task(step)
        bars.update(tasks[step], completed=done, total=total)

    with bars:
        yield advance
