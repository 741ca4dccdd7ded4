"""A region as a decorator. Around a coroutine or generator it is a span, which is entered only
while that runs."""

import functools
import inspect
import sys
import types
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from ._native import Region, span_enter, span_leave
from ._suspending import Span

Function = Callable[..., Any]


@types.coroutine
def _steps(span: Span, inner: Any) -> Generator[Any, Any, Any]:
    """Do what `yield from inner` does, inside the span."""
    resume, value = inner.send, None
    while True:
        span_enter(span.number)
        try:
            yielded = resume(value)
        except StopIteration as end:
            return end.value
        finally:
            span_leave()
            value = None  # an exception would form a cycle with this frame
        try:
            resume, value = inner.send, (yield yielded)
        except BaseException as error:
            resume, value = inner.throw, error


def _around_function(region: Region, function: Function) -> Function:
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        with region:
            return function(*arguments, **keywords)

    return wrapper


def _around_coroutine(region: Region, function: Function) -> Function:
    async def wrapper(*arguments: Any, **keywords: Any) -> Any:
        with Span(region) as span:
            return await _steps(span, function(*arguments, **keywords))

    return wrapper


def _around_generator(region: Region, function: Function) -> Function:
    def wrapper(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        with Span(region) as span:
            return (yield from _steps(span, function(*arguments, **keywords)))

    return wrapper


def _first_step(inner: AsyncGenerator[Any, Any]) -> Any:
    """Start the generator unknown to the event loop, which would close it beside its wrapper."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def _around_async_generator(region: Region, function: Function) -> Function:
    async def wrapper(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        with Span(region) as span:
            inner = function(*arguments, **keywords)
            step = _first_step(inner)
            while True:
                try:
                    item = await _steps(span, step)
                except StopAsyncIteration:
                    return
                try:
                    step = inner.asend((yield item))
                except GeneratorExit:
                    await _steps(span, inner.aclose())
                    raise
                except BaseException as error:
                    step = inner.athrow(error)

    return wrapper


def decorate(region: Region, function: Any) -> Any:
    if isinstance(function, staticmethod | classmethod):
        return type(function)(decorate(region, function.__func__))
    if not callable(function) or isinstance(function, type):
        raise TypeError(f"a region can decorate a function, not {function!r}")
    if inspect.iscoroutinefunction(function):
        around = _around_coroutine
    elif inspect.isasyncgenfunction(function):
        around = _around_async_generator
    elif inspect.isgeneratorfunction(function):
        around = _around_generator
    else:
        around = _around_function
    return functools.wraps(function)(around(region, function))
