"""uvicorn's connection, changed to send a reply's head and body in one system call.

uvicorn writes them apart. That makes two packets, and the second costs a fifth of a small request.
"""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# A larger write is never held, so that it counts towards the limit of the transport's buffer.
_HELD_BYTES = 4096


class Connection(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, PairedWrites(transport, self.loop))


class PairedWrites:
    """A transport that holds a small write until the next, or for one turn of the event loop."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop = transport, loop
        self._held = b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if held := self._held:
            self._held = b""
            self._transport.writelines((held, data))
        elif len(data) <= _HELD_BYTES:
            self._held = data
            self._loop.call_soon(self._flush)
        else:
            self._transport.write(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        if held := self._held:
            self._held = b""
            if not self.is_closing():
                self._transport.write(held)
