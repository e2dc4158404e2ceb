"""Faults reported against other agent SDKs and Durable Functions, which no feature's own tests cover."""

import asyncio
import re
import subprocess
import sys

import pytest
from support.programs import ROOT
from support.refunds import Refunds, audit
from support.sent import entity, sent

from agents_core import AgentApplication
from agents_core.errors import Unreachable
from agents_core.proactive import Proactive
from agents_dev.cloud.client import click_fields
from orchestrations import create_app

IMPORT_THE_APP = """
import asyncio, sys

async def load():  # as the Functions worker does, inside its running loop
    sys.addaudithook(refuse_the_network)
    import function_app
    print(*(function.get_function_name() for function in function_app.app.get_functions()), *sys.modules)

def refuse_the_network(event, _):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print(event, file=sys.stderr)
        raise OSError(event)

asyncio.run(load())
"""


def vote(person):
    return person.activity(**click_fields(*person.button("Approve"), {}))


async def test_an_activity_with_no_channel_data_tenant_locale_or_id_is_routed(serve):
    agent = AgentApplication()
    agent.members_added()(lambda context: context.send_activity("Welcome"))
    world = await serve(agent)
    bare = {"type": "conversationUpdate", "channelId": "directline", "serviceUrl": world.service_url}
    answer = await world.deliver(bare | {"conversation": {"id": "c"}, "membersAdded": [{"id": "user"}]})
    assert (answer.status, [one["text"] for one in sent(world)]) == (202, ["Welcome"])


async def test_a_click_that_comes_twice_and_then_twice_with_a_new_id_acts_once(serve):
    world = await serve((refunds := Refunds()).agent)
    dana, ana, ben = world.people("dana", "ana", "ben")
    await dana.say("120")
    for person, paid in ((ana, 0), (ben, 1)):
        first, second = vote(person), vote(person)
        answers = [await world.deliver(one) for one in (first, first, second, second)]
        assert ("was counted" in answers[0].text, len(refunds.paid)) == (True, paid)
        assert [answer.status for answer in answers] == [200] * 4
    assert len((await audit(world, refunds.ballot_id))["votes"]) == 2


async def test_a_user_who_is_not_in_the_roster_is_a_typed_error_and_is_not_retried(serve):
    world = await serve(AgentApplication())
    with pytest.raises(Unreachable):
        await Proactive(world.runtime).create_chat("29:stranger")
    assert [call.status for call in world.calls] == [403]


async def test_an_approval_card_is_sent_alone_so_that_it_can_be_updated(serve):
    world = await serve(Refunds().agent)
    await world.person("dana").say("120")
    cards = [one for one in sent(world) if one.get("attachments")]
    assert {(one.get("text", ""), len(one["attachments"])) for one in cards} == {("", 1)}
    [unused] = world.person("cy").messages
    for person in world.people("ana", "ben"):
        await person.approve()
    assert unused["id"] in [one["id"] for one in sent(world, "PUT")]


async def test_a_vote_that_arrives_while_its_orchestration_is_restarted_counts_once(serve):
    world = await serve((refunds := Refunds()).agent)
    dana, ana, ben = world.people("dana", "ana", "ben")
    await dana.say("120")
    await ana.approve()
    await world.runtime.waits.client.terminate_orchestration(refunds.ballot_id, recursive=False)
    await world.settle()
    await world.deliver(first := vote(ben))
    await world.advance(minutes=1)
    await world.deliver(first)
    assert (len((await audit(world, refunds.ballot_id))["votes"]), len(refunds.paid)) == (2, 1)


async def test_ten_starts_at_once_with_one_id_give_one_card_and_one_payment(serve):
    first = await serve((refunds := Refunds()).agent)
    worlds = [first, await serve(refunds.agent, beside=first)] * 5
    dana, ana, ben = first.people("dana", "ana", "ben")
    asking = dana.activity("120")
    await asyncio.gather(*(world.post(asking) for world in worlds))
    await asyncio.gather(*(world.runtime.waits.start("action", refunds.requests[0].id) for world in worlds))
    await first.settle()
    await ana.approve()
    await ben.approve()
    assert (len(refunds.requests), len(ana.messages), len(refunds.paid)) == (1, 1, 1)


@pytest.mark.parametrize("awkward", ["a/b\\c#d?e%f;g=h|i j", "é😀" * 150, "@../..", "\t\n"], ids=range(4))
async def test_instance_ids_are_short_and_safe_in_a_url_for_any_input(serve, awkward):
    agent = Refunds(sign_in="graph").agent
    agent.message("long", long_running=True)(lambda context: context.send_activity("Done"))
    agent.message("me", sign_in="graph")(lambda context: context.send_activity("You"))
    world = await serve(agent)
    dana = world.person("dana")
    for text in ("long", "me", "120"):
        await dana.say(text, id=awkward + text, conversation=dana.chat.account | {"id": awkward})
    dana.already_signed_in("graph")
    await dana.say("5", id=awkward, conversation=dana.chat.account | {"id": awkward})
    assert {one.name for one in world.engine.instances.values()} == {"turn", "action", "sign_in", "approval"}
    assert [name for name in world.engine.instances if not re.fullmatch("[a-z0-9-]{1,100}", name)] == []


async def test_an_object_that_is_not_json_fails_at_the_call_and_names_its_field(serve):
    refunds = Refunds()
    refunds.agent.message("odd")(lambda context: context.start(refunds.refund, 1, note=object()))
    world = await serve(refunds.agent)
    await (dana := world.person("dana")).say("odd")
    assert ("note" in dana.last_reply, world.engine.instances) == (True, {})


def test_the_app_imports_in_a_running_loop_with_no_settings_network_or_http_extension():
    loaded = subprocess.run([sys.executable, "-c", IMPORT_THE_APP], cwd=ROOT, env={}, capture_output=True, text=True)
    assert (loaded.returncode, loaded.stderr) == (0, "")
    names = loaded.stdout.split()
    assert {"messages", "approval"} <= set(names)
    assert [name for name in names if name.startswith(("fastapi", "azurefunctions.extensions.http"))] == []


def test_each_event_loop_gets_clients_of_its_own():
    app = create_app(AgentApplication())
    app.environ = {"AGENTS_ANONYMOUS": "true"}

    async def runtime():
        assert app.runtime() is app.runtime()
        return app.runtime()

    assert asyncio.run(runtime()) is not asyncio.run(runtime())


async def test_teams_streaming_needs_no_http_extension(serve, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastapi", None)  # importing it now fails, and so does the extension
    agent = AgentApplication()

    @agent.message()
    async def stream(context):
        context.streaming_response.queue_text_chunk("a")
        await context.streaming_response.wait_for_queue()

    world = await serve(agent)
    await world.person("dana").say("hi")
    assert [entity(one, "streaminfo")["streamType"] for one in sent(world)] == ["streaming", "final"]
