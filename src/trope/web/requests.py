"""Request handling that FastAPI leaves out: repeated fields, and clients that disconnect."""

import asyncio
import json
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar, get_origin

from fastapi import HTTPException, Request
from pydantic import BaseModel

T = TypeVar("T")
CLIENT_CLOSED_REQUEST = 499
"""The conventional status of a response that no client is left to receive."""


def create_form_validator(schema: type[BaseModel]) -> Callable[[Request], Awaitable[None]]:
    """Return a dependency that rejects a repeated form field, unless it is a list in `schema`.

    FastAPI would use the last value and silently drop the others.
    """
    fields = schema.model_fields
    single_valued = {name for name in fields if get_origin(fields[name].annotation) is not list}

    async def validate_form(request: Request) -> None:
        form = await request.form()
        _require_unique_fields(name for name, _ in form.multi_items() if name in single_valued)

    return validate_form


async def validate_json_keys(request: Request) -> None:
    """Reject a JSON body with a repeated key, of which the parser would keep only the last."""

    def validate_object(pairs: list[tuple[str, Any]]) -> None:
        _require_unique_fields(name for name, _ in pairs)

    with suppress(RecursionError, ValueError):  # FastAPI reports a body that is not JSON
        json.loads(await request.body(), object_pairs_hook=validate_object)


async def wait_for_result(request: Request, future: Future[T]) -> T:
    """Await a queued call, and remove it from its queue if the client disconnects first.

    A call that has already started is awaited to its end, since it may be reading uploaded files
    that the caller deletes afterwards.

    Raises:
        HTTPException: the client disconnected and the call was cancelled.
    """
    result = asyncio.wrap_future(future)
    disconnection = asyncio.create_task(_wait_for_disconnect(request))
    awaited: list[asyncio.Future[Any]] = [result, disconnection]
    try:
        await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
    finally:
        disconnection.cancel()
    if not result.done() and future.cancel():
        raise HTTPException(CLIENT_CLOSED_REQUEST, "The client closed the connection.")
    return await result


async def _wait_for_disconnect(request: Request) -> None:
    while True:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            return


def _require_unique_fields(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise HTTPException(
                422,
                f"The field {name!a} is given {count} times, and this route takes it once."
                " Send a separate request for each value.",
            )
