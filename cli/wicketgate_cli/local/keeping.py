"""Runs a local stack from the data in a folder, and writes that data back as it changes."""

import fcntl
import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from wicketgate.errors import OperatorError
from wicketgate_cli.local.kept import KEPT_FILE, Kept, read_kept, unusable
from wicketgate_cli.local.resources import DamagedData
from wicketgate_cli.local.stack import LocalStack
from wicketgate_cli.local.state import write_private_text

logger = logging.getLogger(__name__)

_SAVE_SECONDS = 0.25


@contextmanager
def alone_in(folder: Path) -> Iterator[None]:
    """Two stacks in one folder would overwrite each other's files. The lock ends with the process, however it ends."""
    with ExitStack() as holding:
        descriptor = os.open(folder, os.O_RDONLY)
        holding.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OperatorError(
                f"A local stack is already running in {folder}. Stop it, or choose another --dir."
            ) from None
        yield


@contextmanager
def kept_stack(folder: Path, make_stack: Callable[[Kept | None], LocalStack]) -> Iterator[LocalStack]:
    """Nothing is written unless the stack has started with all that was kept."""
    path = folder / KEPT_FILE
    stack = make_stack(read_kept(path) if os.path.lexists(path) else None)
    saver = _Saver(path, stack)
    with ExitStack() as stopped, ExitStack() as running:
        try:
            running.enter_context(stack)
        except DamagedData as error:
            raise unusable(path, str(error)) from None
        saver.save()
        # Once the stack has stopped serving, so that nothing is answered after the last save.
        stopped.callback(saver.save)
        running.enter_context(saver.in_background())
        yield stack


class _Saver:
    def __init__(self, path: Path, stack: LocalStack) -> None:
        self._path = path
        self._stack = stack
        self._saved_at: object = None

    def save(self) -> None:
        moment = self._stack.aws.requests_served, self._stack.read_stand_ins()
        if moment == self._saved_at:
            return
        try:
            write_private_text(self._path, self._stack.snapshot().model_dump_json())
        except OSError as error:
            raise OperatorError(f"Cannot write {self._path}: {error.strerror}. Recent changes are not kept.") from None
        self._saved_at = moment

    @contextmanager
    def in_background(self) -> Iterator[None]:
        done = threading.Event()

        def keep_saving() -> None:
            while not done.wait(_SAVE_SECONDS):
                try:
                    self.save()
                except OperatorError as error:
                    logger.error("%s", error)
                    done.wait(10)

        thread = threading.Thread(target=keep_saving)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
