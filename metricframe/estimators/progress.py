"""The progress bar of a fit."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def show_progress(enabled: bool) -> Iterator[Callable[[int], object] | None]:
    """Yield a callback that takes the number of fits just finished."""
    if not enabled:
        yield None
        return
    from numba.core import event
    from tqdm import tqdm

    class CompilationListener(event.Listener):
        has_notified = False

        def on_start(self, _: event.Event) -> None:
            if not self.has_notified:
                self.has_notified = True
                tqdm.write("Compiling for this machine; later runs skip this.", sys.stderr)

        def on_end(self, _: event.Event) -> None:
            pass

    bar = tqdm(desc="Validating", unit=" fits", leave=False, file=sys.stderr)
    with bar, event.install_listener("numba:compile", CompilationListener()):
        yield bar.update
