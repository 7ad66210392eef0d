"""Calling asynchronous code from code that is not."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

Value = TypeVar("Value")
SECONDS_TO_STOP = 1.5


def block_on(work: Coroutine[Any, Any, Value]) -> Value:
    """Run it on a loop in a thread of its own, since a notebook's thread already has one."""
    loop = asyncio.new_event_loop()
    task, ended = loop.create_task(work), Future[Value]()

    def serve() -> None:
        try:
            ended.set_result(loop.run_until_complete(task))
        except BaseException as problem:
            ended.set_exception(problem)
        finally:
            loop.run_until_complete(loop.shutdown_asyncgens())
            loop.close()

    threading.Thread(target=serve, name="aide", daemon=True).start()
    try:
        return ended.result()
    except KeyboardInterrupt:
        with suppress(RuntimeError, TimeoutError):  # It may have just ended, or be deep in reading a file.
            loop.call_soon_threadsafe(task.cancel)
            ended.exception(SECONDS_TO_STOP)
        raise
