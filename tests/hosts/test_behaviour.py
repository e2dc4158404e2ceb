"""One agent, one suite, every host."""

import asyncio
from datetime import timedelta

import pytest
from support.clockwork import with_time_passing
from support.microsoft import channel_token
from support.workers import until

from agents_core import ActionContext, AgentApplication, Approval, listed_in
from agents_core.storage import MemoryStorage


@pytest.fixture
def paid():
    return []


@pytest.fixture
def gate():
    return asyncio.Event()


@pytest.fixture
def agent(paid, gate):
    agent = AgentApplication()
    managers = Approval(by=listed_in("MANAGERS"), need=2, within=timedelta(days=3), remind=timedelta(days=1))

    @agent.action(approval=managers)
    async def refund(context: ActionContext, amount: int) -> str:
        paid.append(amount)
        return f"Refunded {amount}"

    @agent.message("refund")
    async def ask(context):
        await context.start(refund, amount=120)

    @agent.message("me", sign_in="graph")
    async def me(context):
        await context.send_activity((await context.graph("me", sign_in="graph"))["displayName"])

    async def slow(context):
        await gate.wait()
        await context.send_activity("Done")

    agent.message("slow")(slow)
    agent.message("long", long_running=True)(slow)

    @agent.invoke("double")
    async def double(context):
        context.state.conversation["count"] = context.state.conversation.get("count", 0) + 1
        return {"twice": context.activity.value * 2, "count": context.state.conversation["count"]}

    @agent.message()
    async def echo(context):
        context.state.conversation["count"] = context.state.conversation.get("count", 0) + 1
        await context.send_activity(f"{context.state.conversation['count']} {context.activity.text}")

    return agent


async def test_chat_and_invokes_keep_state_and_run_once_however_often_they_come(serve, agent):
    world = await serve(agent)
    dana = world.person("dana")
    hello = dana.activity("héllo")
    assert {answer.status for answer in await asyncio.gather(*(world.post(hello) for _ in range(5)))} == {202}
    await dana.say("again")
    assert dana.replies == ["1 héllo", "2 again"]
    invoke = dana.activity(type="invoke", name="double", value=21)
    for _ in range(2):
        answer = await world.deliver(invoke)
        assert (answer.status, answer.body) == (200, {"twice": 42, "count": 3})
    assert (await dana.invoke("unknown")).status == 501
    inline = await dana.say("inline", deliveryMode="expectReplies")
    assert [reply["text"] for reply in inline.body["activities"]] == ["4 inline"]
    streamed = await dana.say("streamed", deliveryMode="stream")
    assert streamed.body.startswith("event: activity")
    assert "5 streamed" in streamed.body


async def test_what_is_not_an_activity_from_the_channel_is_refused(serve_securely, agent):
    world = await serve_securely(agent)
    dana = world.person("dana")
    for token in ("", "Bearer nonsense", f"Bearer {channel_token(aud='another-app')}"):
        answer = await world.request("POST", "/api/messages", dana.activity("hi"), headers={"Authorization": token})
        assert answer.status == 401
    assert (await dana.api("GET", "approvals")).status == 401  # unsigned
    assert (await world.request("GET", "/api/messages")).status == 405
    assert (await world.post(b"{")).body["code"] == "AK120"
    assert (await world.post(b" " * 1_100_000)).status == 413
    await dana.say("hi")
    assert dana.replies == ["1 hi"]


@pytest.mark.parametrize("text", ["slow", "long"])
async def test_a_slow_turn_is_acknowledged_and_replies_once(serve, agent, gate, text):
    world = await serve(agent)
    dana = world.person("dana")
    activity = dana.activity(text)
    assert (await with_time_passing(world, world.post(activity))).status == 202
    assert [instance.name for instance in world.engine.instances.values()] == ["turn"]
    gate.set()
    await until(lambda: dana.replies)
    await world.deliver(activity)
    await world.advance(minutes=1)
    assert dana.replies == ["Done"]


async def test_an_approval_outlasts_a_restart_and_takes_votes_by_card_and_api(serve, agent, paid):
    world = await serve(agent)
    dana, ana, ben = world.people("dana", "ana", "ben")
    await dana.say("refund")
    assert "your own request" in (await dana.approve(on=ana)).text
    await ana.approve()
    await world.restart()
    await world.advance(days=1)
    assert ben.last_reply.startswith("Reminder")
    [approval] = (await ben.api("GET", "approvals", query={"status": "open"})).body["items"]
    assert paid == []
    answer = await ben.api("POST", f"approvals/{approval['id']}/decision", {"decision": "approve"})
    assert answer.body["verdict"] == "counted"
    assert (paid, dana.last_reply) == ([120], "Refunded 120")

    await dana.say("refund")
    await world.advance(days=3)
    assert "expired" in dana.last_reply
    assert paid == [120]


async def test_the_sweep_restarts_a_request_whose_orchestration_was_terminated(serve, agent):
    world = await serve(agent)
    dana, ana = world.people("dana", "ana")
    await dana.say("refund")
    [instance] = world.engine.instances
    await world.runtime.waits.client.terminate_orchestration(instance)
    await world.advance(hours=23, minutes=59)
    assert not ana.last_reply.startswith("Reminder")
    await world.advance(minutes=7)
    assert ana.last_reply.startswith("Reminder")
    await world.advance(days=2)
    assert "expired" in dana.last_reply


async def test_a_store_of_your_own_is_used_though_it_is_empty(serve_securely, agent):
    class Counting(MemoryStorage):
        writes = 0

        def __len__(self):
            return self.writes

        async def write(self, key, data, etag):
            self.writes += 1
            return await super().write(key, data, etag)

    store = Counting()
    world = await serve_securely(agent, settings={"AGENTS_STORAGE": ""}, storage=store)
    dana = world.person("dana")
    await dana.say("hi")
    assert dana.replies == ["1 hi"]
    assert len(store) > 0


async def test_a_turn_resumes_after_sign_in(serve, agent):
    dana = (await serve(agent)).person("dana")
    await dana.say("me")
    assert (await dana.sign_in()).status == 200
    assert dana.replies.count("Dana") == 1


async def test_old_history_is_purged_and_ballots_stay(serve, agent, host):
    world = await serve(agent)
    dana, ana = world.people("dana", "ana")
    await dana.say("refund")
    await ana.reject()
    finished = set(world.engine.instances)
    await world.advance(days=8)
    await dana.say("refund")
    waiting = set(world.engine.instances) - finished
    await (world.host.run_timer("purge_history") if host == "functions" else world.restart())
    await until(lambda: set(world.engine.instances) == waiting)
    assert [one["status"] for one in (await dana.api("GET", "approvals")).body["items"]] == ["open", "rejected"]
