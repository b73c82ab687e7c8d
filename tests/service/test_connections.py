import asyncio

import pytest

from ginitree_service.api.http.connections import PairedWrites


class Recorder:
    def __init__(self):
        self.sent, self.is_closed = [], False

    def write(self, data):
        assert not self.is_closed
        self.sent.append(data)

    def writelines(self, parts):
        self.write(b"".join(parts))

    def close(self):
        self.is_closed = True

    def is_closing(self):
        return self.is_closed


def sent_after(action):
    async def run():
        recorder = Recorder()
        action(PairedWrites(recorder, asyncio.get_running_loop()), recorder)
        await asyncio.sleep(0)
        return recorder.sent

    return asyncio.run(run())


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ([b"head", b"body"], [b"headbody"]),
        ([b"head"], [b"head"]),
        ([b"head", b"part", b"end"], [b"headpart", b"end"]),
        ([b"x" * 5000, b"end"], [b"x" * 5000, b"end"]),
    ],
)
def test_small_writes_go_out_in_pairs_and_none_is_left_behind(written, sent):
    assert sent_after(lambda transport, _: [transport.write(data) for data in written]) == sent


def test_closing_sends_what_is_held():
    assert sent_after(lambda transport, _: (transport.write(b"400"), transport.close())) == [b"400"]


def test_nothing_is_written_to_a_connection_that_was_lost():
    assert sent_after(lambda transport, inner: (transport.write(b"head"), inner.close())) == []
