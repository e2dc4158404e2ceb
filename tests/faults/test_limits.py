"""Each limit of a turn and a request, at its edge and one past it, under a cap on memory."""

import json

import pytest
from support.echo import echo_agent
from support.refunds import Refunds, ids, starts

from agents_core import AgentApplication, Approval

pytestmark = pytest.mark.usefixtures("memory_cap")


def with_field(world, name, text):
    activity = json.dumps(world.person("dana").activity("hi"))
    return f'{activity[:-1]},"{name}":{text}}}'.encode()


def list_of(item, count):
    return f"[{','.join([item] * count)}]"


@pytest.mark.parametrize(
    ("name", "text", "status"),
    [
        pytest.param("value", lambda: list_of("0", 500_000), 202, id="1 MB of numbers"),
        pytest.param("value", lambda: list_of("[]", 340_000), 202, id="1 MB of lists"),
        pytest.param("value", lambda: list_of("0", 530_000), 413, id="over 1 MB"),
        pytest.param("value", lambda: "[" * 98 + "]" * 98, 202, id="deep"),
        pytest.param("value", lambda: "[" * 500_000 + "]" * 500_000, 400, id="too deep"),
        pytest.param("entities", lambda: list_of('{"type":"a"}', 25_000), 202, id="many entities"),
        pytest.param("attachments", lambda: list_of("{}", 340_000), 400, id="too many attachments"),
        pytest.param("attachments", lambda: list_of("0", 500_000), 400, id="bad attachments"),
    ],
)
async def test_an_activity(serve, name, text, status):
    world = await serve(echo_agent())
    assert (await world.deliver(with_field(world, name, text()))).status == status


@pytest.mark.parametrize(("characters", "is_saved"), [(249_000, True), (250_001, False)])
async def test_cyrillic_state_beside_full_answers_fits_every_store(serve, shared_storage, characters, is_saved):
    agent = AgentApplication()

    @agent.message("fill")
    async def fill(context):
        context.state.conversation["text"] = "ж" * characters

    @agent.invoke("app/report")
    async def report(context):
        return {"stored": len(context.state.conversation.get("text", "")), "text": "я" * 49_000}

    world = await serve(agent, settings=shared_storage, raise_errors=False)
    dana = world.person("dana")
    await dana.say("fill")
    answers = [await dana.invoke("app/report") for _ in range(5)]
    assert [answer.body["stored"] for answer in answers] == [characters * is_saved] * 5
    assert [error.code for error in world.errors] == ([] if is_saved else ["AK203"])


@pytest.mark.parametrize(("count", "started"), [(40, 40), (41, 0)])
async def test_the_largest_requests_that_one_turn_starts(serve, shared_storage, count, started):
    agent, notes = AgentApplication(), []

    @agent.action
    async def keep(context, note: str) -> None:
        notes.append(note)

    @agent.message()
    async def ask(context):
        context.state.conversation["text"] = "ж" * 249_000
        for _ in range(count):
            await context.start(keep, "я" * 7_900)

    await (await serve(agent, settings=shared_storage, raise_errors=False)).person("dana").say("go")
    assert notes == ["я" * 7_900] * started


@pytest.mark.parametrize(("count", "said"), [(500, "paid 120"), (501, "failed")])
async def test_the_approvers_of_a_stage(serve, count, said):
    names = [f"clerk{number}" for number in range(count)]
    world = await serve(Refunds(Approval(by=ids(*names))).agent, raise_errors=False)
    clerks = world.people(*names)
    await world.person("dana").say("120")
    await world.advance(minutes=1)
    if clerks[-1].messages:
        await clerks[-1].approve()
    assert said in world.person("dana").last_reply


async def test_the_largest_result_is_kept_by_every_store(serve, shared_storage):
    agent = AgentApplication()

    @agent.action(approval=Approval(by=ids("ana")))
    async def export(context) -> list[str]:
        return ["ж" * 199_000]

    dana, ana = (await serve(starts(agent, export), settings=shared_storage)).people("dana", "ana")
    await dana.say("go")
    await ana.approve()
    [listed] = (await dana.api("GET", "approvals")).body["items"]
    assert (await dana.api("GET", f"approvals/{listed['requestId']}")).body["request"]["result"] == ["ж" * 199_000]
