"""Trouble with the connector never counts as the handler's failure."""

import pytest
from support.counter import Counter
from support.refunds import starts

from agents_core import AgentApplication, clock


@pytest.mark.parametrize(("status", "times"), [(429, 4), (429, 20), (429, 45), (412, 4), (401, 1), (401, 5), (503, 12)])
async def test_a_turn_and_its_reply_outlast_the_trouble(serve, status, times):
    counter = Counter()
    world = await serve(counter.app)
    dana = world.person("dana")
    world.cloud.fail(status, times=times)
    assert (await dana.say("start")).status == 202
    await world.advance(hours=6)
    await dana.say("hi")
    assert (sorted(dana.replies), counter.runs) == (["1: start", "2: hi", "notified"], ["start", "hi"])


async def test_throttling_is_waited_out_with_pauses_of_two_to_twenty_seconds(serve):
    world, times = await serve(Counter().app), []
    world.cloud.listeners.append(lambda _: times.append(clock.monotonic()))
    world.cloud.fail(429, times=8)
    await world.person("dana").say("hi")
    await world.advance(minutes=3)
    pauses = [later - earlier for earlier, later in zip(times, times[1:], strict=False)]  # noqa: RUF007
    assert (len(pauses), min(pauses) >= 2, max(pauses) < 22) == (8, True, True)


@pytest.mark.parametrize("times", [4, 45])
async def test_a_body_that_has_paid_is_not_called_a_failure_because_its_message_was_throttled(serve, times):
    agent, paid = AgentApplication(), []

    @agent.action
    async def pay(context) -> None:
        paid.append(True)
        await context.send_activity("first")
        await context.send_activity("second")

    world = await serve(starts(agent, pay))
    world.cloud.fail(429, times=times)
    await world.person("dana").say("go")
    await world.advance(hours=6)
    assert (paid, world.person("dana").replies) == ([True], ["first", "second"])


async def test_a_reply_that_can_never_be_sent_is_given_up_loudly_and_the_turn_stands(serve, caplog):
    counter = Counter()
    world = await serve(counter.app)
    world.cloud.fail(429, times=1000, retry_after="3600")
    await world.person("dana").say("hi")
    await world.advance(hours=26)
    assert ("AK402" in caplog.text, await counter.totals(), world.engine.next_timer()) == (True, [1, 1], None)
