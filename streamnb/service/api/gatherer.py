"""Single messages that arrive together are scored together, as a call costs more than a message."""

import asyncio
from collections.abc import Callable

from streamnb.errors import InputError
from streamnb.service.api.judge import Answers

_Waiting = list[tuple[bytes, asyncio.Future[bytes]]]


class Gatherer:
    """No message waits for another: a batch is those that one turn of the event loop has read."""

    def __init__(self, answer: Callable[[list[bytes]], Answers]) -> None:
        self._answer, self._loop = answer, asyncio.get_running_loop()
        self._waiting: _Waiting = []

    def prediction(self, message: bytes) -> asyncio.Future[bytes]:
        """It raises `InputError` if the message cannot be used."""
        if not self._waiting:
            self._loop.call_soon(self._flush)
        self._waiting.append((message, future := self._loop.create_future()))
        return future

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        self._settle([each for each in waiting if not each[1].cancelled()])

    def _settle(self, waiting: _Waiting) -> None:
        try:
            answers = self._answer([message for message, _ in waiting])
        except Exception as error:
            if len(waiting) == 1:
                waiting[0][1].set_exception(error)
            else:  # so that only the message that is to blame fails
                for each in waiting:
                    self._settle([each])
            return
        predictions = iter(b"".join(answers.lines).splitlines(keepends=True))
        for i, (_, future) in enumerate(waiting):
            if i in answers.causes:
                future.set_exception(InputError(answers.causes[i]))
            else:
                future.set_result(next(predictions))
