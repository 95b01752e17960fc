# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Asking nodes that may be off, frozen or without a card."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from . import Failure

Answer = TypeVar("Answer")


def at_once(questions: Iterable[Callable[[], Answer]],
            seconds: float) -> list[Answer]:
    """The answers that come in time, in any order."""
    answers: list[Answer] = []

    def ask(question: Callable[[], Answer]) -> None:
        with suppress(Failure, OSError):
            answers.append(question())

    threads = [threading.Thread(target=ask, args=[question], daemon=True)
               for question in questions]
    for thread in threads:
        thread.start()
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.join(deadline - time.monotonic())
    return answers.copy()
