"""A turn runs once, commits once, and is never lost."""

import asyncio
import itertools
import json
from contextlib import suppress

import pytest
from agents_core.flows import delivery
from support.faulty_storage import FaultyStorage, contents
from support.workers import until

from agents_core import AgentApplication, clock
from agents_core.storage import leases
from orchestrations import create_app


class Counter:
    """An agent that counts. A message that says "wait" stays in its handler until `gate` is set."""

    def __init__(self, storage=None, **options):
        self.storage = storage or FaultyStorage()
        self.gate = asyncio.Event()
        self.runs = []
        self.agent = AgentApplication(user=dict)

        @self.agent.action
        async def notify(context) -> str:
            return "notified"

        @self.agent.activity("message", "messageUpdate", "invoke", **options)
        async def count(context):
            text = context.activity.text
            self.runs.append(text)
            total = 0
            if options.get("state", True):
                for scope in (context.state.user, context.state.conversation):
                    total = scope["n"] = scope.get("n", 0) + 1
            if "start" in text:
                await context.start(notify)
            if "wait" in text:
                await self.gate.wait()
            if "raise" in text:
                raise RuntimeError
            await context.send_activity(f"{total}: {text}")
            return {"total": total}

    @property
    def app(self):
        return create_app(self.agent, storage=self.storage)

    async def totals(self):
        ledgers = [await contents(self.storage, scope) for scope in ("conversation/", "user/")]
        return [json.loads(json.loads(text)["state"]).get("n") for one in ledgers for text in one.values()]


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(delivery, "HAND_OVER_SECONDS", 0.05)
    monkeypatch.setattr(delivery, "INLINE_WAIT_SECONDS", 0.05)


async def test_a_redelivery_runs_nothing_even_after_a_restart(serve):
    world = await serve(Counter().app)
    dana = world.person("dana")
    activity = dana.activity("hi")
    await asyncio.gather(world.post(activity), world.post(activity))
    await world.restart()
    await world.advance(hours=23)
    await dana.say("later")
    assert (await world.deliver(activity)).status == 202
    assert dana.replies == ["1: hi", "2: later"]


async def test_edits_and_activities_without_an_id_are_not_repeats(serve):
    dana = (await serve(Counter().app)).person("dana")
    await dana.say("original", id="7")
    for timestamp in ("1", "2", "2"):
        await dana.say("edit", id="7", type="messageUpdate", timestamp=timestamp)
    for _ in range(2):
        await dana.say("no id", id=None)
    assert dana.replies == ["1: original", "2: edit", "3: edit", "4: no id", "5: no id"]


async def test_a_repeated_invoke_gets_the_first_answer(serve):
    world = await serve(Counter().app)
    dana = world.person("dana")
    invoke = dana.activity(type="invoke", name="app/count")
    first = await world.deliver(invoke)
    await dana.say("between")
    assert await world.deliver(invoke) == first
    await world.advance(minutes=11)
    await dana.say("later")
    assert (await world.deliver(invoke)).status == 409
    assert (first.body, len(dana.replies)) == ({"total": 1}, 3)


async def test_the_delivery_list_is_bounded(serve):
    counter = Counter()
    world = await serve(counter.app)
    for _ in range(1010):
        await world.post(world.person("dana").activity("hi"))
    [ledger] = (await contents(counter.storage, "conversation/")).values()
    assert len(json.loads(ledger)["deliveries"]) == 1000


async def test_a_handler_that_raises_commits_nothing_starts_nothing_and_is_not_rerun(serve):
    counter = Counter()
    world = await serve(counter.app, raise_errors=False)
    dana = world.person("dana")
    activity = dana.activity("start raise")
    await world.deliver(activity)
    await world.deliver(activity)
    await dana.say("hi")
    assert (counter.runs, dana.last_reply, await counter.totals()) == (["start raise", "hi"], "1: hi", [1, 1])
    assert world.engine.instances == {}


async def test_waiters_go_in_order_and_do_not_poll(serve):
    counter = Counter()
    world = await serve(counter.app)
    dana = world.person("dana")
    posts = [asyncio.create_task(world.post(dana.activity("wait")))]
    await until(lambda: counter.runs)
    counter.storage.requests.clear()
    for number in range(5):
        posts.append(asyncio.create_task(world.post(dana.activity(str(number)))))
        await asyncio.sleep(0.05)
    assert counter.storage.requests == []
    counter.gate.set()
    await asyncio.gather(*posts)
    assert counter.runs == ["wait", "0", "1", "2", "3", "4"]


async def test_when_storage_is_down_nothing_is_acknowledged_or_run(serve):
    counter = Counter()
    world = await serve(counter.app)
    activity = world.person("dana").activity("hi")
    counter.storage.down = True
    assert (await world.deliver(activity)).status == 503
    counter.storage.down = False
    assert (await world.deliver(activity)).status == 202
    assert counter.runs == ["hi"]


@pytest.mark.parametrize("fault", ["timeout", "echo"])
async def test_a_write_that_landed_but_seemed_to_fail_counts_once(serve, fault):
    counter = Counter()
    counter.storage.on_write = lambda key, _: None if key.startswith("request/") else fault
    dana = (await serve(counter.app)).person("dana")
    for text in ("one", "two start"):
        assert (await dana.say(text)).status == 202
    assert (dana.replies, await counter.totals()) == (["1: one", "2: two start", "notified"], [2, 2])


@pytest.mark.parametrize("lost", range(1, 13))
async def test_losing_any_one_write_loses_and_doubles_nothing(serve, impatient, lost):
    counter, writes = Counter(), itertools.count(1)
    counter.storage.on_write = lambda *_: "lost" if next(writes) == lost else None
    world = await serve(counter.app)
    dana = world.person("dana")
    activity = dana.activity("start")
    if (await world.deliver(activity)).status == 503:
        assert (await world.deliver(activity)).status == 202
    await world.advance(minutes=1)
    assert (dana.replies, await counter.totals()) == (["1: start", "notified"], [1, 1])


async def test_a_later_turn_starts_what_an_earlier_one_could_not(serve):
    counter = Counter()
    counter.storage.on_write = lambda key, _: "lost" if key.startswith("request/") else None
    dana = (await serve(counter.app)).person("dana")
    assert (await dana.say("start")).status == 503
    counter.storage.on_write = lambda *_: None
    await dana.say("hi")
    await dana.say("hi")
    assert sorted(dana.replies) == ["1: start", "2: hi", "3: hi", "notified"]


async def test_a_slow_turn_is_acknowledged_carries_on_and_replies_once(serve, impatient):
    counter = Counter()
    world = await serve(counter.app)
    dana = world.person("dana")
    slow = dana.activity("wait")
    assert [(await world.deliver(one)).status for one in (slow, slow, dana.activity("queued"))] == [202] * 3
    assert dana.replies == []
    counter.gate.set()
    await until(lambda: dana.replies)
    await world.advance(minutes=1)
    assert (dana.replies, counter.runs) == (["1: wait", "2: queued"], ["wait", "queued"])
    assert await contents(counter.storage, "temp/turn/") == {}


async def test_a_turn_that_was_acknowledged_survives_a_restart(serve, impatient):
    counter = Counter()
    world = await serve(counter.app)
    dana = world.person("dana").in_group()
    assert (await dana.say("wait", value={"__class__": "X", "__module__": "os", "__data__": 1})).status == 202
    await world.restart()
    counter.gate.set()
    await world.advance(seconds=30)
    assert (dana.replies, await counter.totals()) == (["1: wait"], [1, 1])


async def test_an_invoke_is_not_handed_over_but_told_to_try_again(serve, impatient):
    counter = Counter()
    world = await serve(counter.app)
    dana = world.person("dana")
    await dana.say("wait")
    invoke = dana.activity(type="invoke", name="app/count")
    assert (await world.deliver(invoke)).status == 503
    counter.gate.set()
    await until(lambda: dana.replies)
    assert (await world.deliver(invoke)).body == {"total": 2}


async def test_a_long_running_route_is_acknowledged_before_it_ends(serve):
    counter = Counter(long_running=True)
    world = await serve(counter.app)
    dana = world.person("dana")
    activity = dana.activity("wait")
    assert ((await world.post(activity)).status, dana.replies) == (202, [])
    counter.gate.set()
    await world.settle()
    await world.deliver(activity)
    assert dana.replies == ["1: wait"]


async def test_stateless_turns_run_side_by_side_and_still_once(serve):
    counter = Counter(state=False)
    world = await serve(counter.app)
    dana = world.person("dana")
    activities = [dana.activity("wait"), dana.activity("wait start")]
    posts = asyncio.gather(*map(world.deliver, activities * 2))
    await until(lambda: len(counter.runs) == 2)
    counter.gate.set()
    await posts
    assert sorted(dana.replies) == ["0: wait", "0: wait start", "notified"]
    assert await counter.totals() == []


async def test_a_lease_is_renewed_while_its_handler_runs(serve, monkeypatch):
    monkeypatch.setattr(leases, "RENEW_SECONDS", 0.01)
    counter = Counter()
    one = await serve(counter.app)
    two = await serve(counter.app, cloud=one.cloud)
    dana = one.person("dana")
    first = asyncio.create_task(one.post(dana.activity("wait")))
    await until(lambda: counter.runs)
    for _ in range(3):
        clock.offset += 15
        seen = len(counter.storage.requests)
        await until(lambda seen=seen: len(counter.storage.requests) > seen + 4)
    second = asyncio.create_task(two.post(dana.activity("next")))
    await asyncio.sleep(0.1)
    assert counter.runs == ["wait"]
    counter.gate.set()
    await asyncio.gather(first, second)
    assert dana.replies == ["1: wait", "2: next"]


async def test_a_holder_that_lost_its_lease_cannot_commit(serve):
    paused, other = Counter(), Counter()
    other.storage = paused.storage
    one = await serve(paused.app)
    two = await serve(other.app, cloud=one.cloud)
    dana = one.person("dana")
    stale = asyncio.create_task(one.post(dana.activity("wait")))
    await until(lambda: paused.runs)
    clock.offset += 21
    for _ in range(3):
        await two.post(dana.activity("hi"))
    paused.gate.set()
    assert (await stale).status == 202
    await one.settle()
    # Its stale count of 1 was refused, and the turn was done again on top of the other three.
    assert (await paused.totals(), paused.runs) == ([4, 4], ["wait", "wait"])


async def test_a_handler_is_cancelled_when_its_lease_is_taken(serve, monkeypatch):
    stuck, other = Counter(), Counter()
    other.storage = stuck.storage
    other.gate.set()
    monkeypatch.setattr(leases, "RENEW_SECONDS", 0.01)
    one = await serve(stuck.app)
    two = await serve(other.app, cloud=one.cloud)
    dana = one.person("dana")
    activity = dana.activity("wait")
    first = asyncio.create_task(one.post(activity))
    await until(lambda: stuck.runs)
    holder = json.loads(next(iter((await contents(stuck.storage, "conversation/")).values())))["lease"]
    user_holder = json.loads(next(iter((await contents(stuck.storage, "user/")).values())))["lease"]
    stuck.storage.on_write = lambda _, data: "lost" if json.loads(data).get("lease") in (holder, user_holder) else None
    clock.offset += 21
    await two.post(activity)
    assert (await first).status == 202
    await one.settle()
    assert (dana.replies, await stuck.totals()) == (["1: wait"], [1, 1])


async def test_a_flood_on_one_conversation_is_turned_away_unacknowledged(serve, monkeypatch):
    monkeypatch.setattr(leases, "MAX_WAITING", 3)
    counter = Counter()
    world = await serve(counter.app)
    posts = [asyncio.create_task(world.post(world.person("dana").activity("wait"))) for _ in range(6)]
    await until(lambda: sum(post.done() for post in posts) == 2)
    counter.gate.set()
    assert sorted(answer.status for answer in await asyncio.gather(*posts)) == [202] * 4 + [503] * 2
    assert await counter.totals() == [4, 4]


async def test_awaiting_a_cancelled_task_is_an_ordinary_failure(serve):
    agent = AgentApplication()

    @agent.message()
    async def handler(context):
        (future := asyncio.Future()).cancel()
        await future

    dana = (await serve(agent, raise_errors=False)).person("dana")
    assert (await dana.say("hi")).status == 202
    assert dana.last_reply.startswith("Something went wrong")


async def test_a_reply_that_may_have_arrived_is_not_repeated_and_the_turn_commits(serve):
    world = await serve(Counter().app)
    dana = world.person("dana")
    world.cloud.fail(502, lands=True)
    await dana.say("start")
    await dana.say("hi")
    assert dana.replies == ["1: start", "notified", "2: hi"]


async def test_middleware_that_catches_an_error_does_not_commit_the_failed_work(serve):
    counter = Counter()

    @counter.agent.middleware
    async def swallow(context, call_next):
        with suppress(RuntimeError):
            await call_next()

    dana = (await serve(counter.app)).person("dana")
    await dana.say("start raise")
    await dana.say("hi")
    assert dana.replies == ["1: hi"]


async def test_a_handler_that_hangs_is_stopped_and_frees_its_conversation(serve, monkeypatch):
    monkeypatch.setattr(leases, "RENEW_SECONDS", 0.2)
    monkeypatch.setattr(leases, "MAX_HOLD_SECONDS", 0.3)
    world = await serve((counter := Counter()).app, raise_errors=False)
    await world.person("dana").say("wait")
    await world.person("dana").say("hi")
    assert (world.errors[0].code, counter.runs, world.person("dana").last_reply) == ("AK311", ["wait", "hi"], "1: hi")
