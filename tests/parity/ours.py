"""The agent of theirs.py, on this kit."""

from types import SimpleNamespace

from parity.common import CARD, add_routes

from agents_core import Activity, AgentApplication, CardFactory, Citation, MessageFactory
from agents_core.calling import RemoteAgent
from agents_core.proactive import Proactive
from agents_core.replies.streaming import StreamingResponse
from agents_core.schema import cards
from agents_core.teams import Dialog, TeamsAgentExtension, TeamsInfo, with_preview

KIT = SimpleNamespace(
    **vars(cards),
    **{one.__name__: one for one in (Activity, CardFactory, Citation, MessageFactory, TeamsInfo)},
    **dict.fromkeys(("AnimationCard", "AudioCard", "VideoCard"), cards.MediaCard),
    set_sensitivity=StreamingResponse.set_sensitivity_label,
)


def make_agent():
    agent = AgentApplication()
    for add in (add_turns, add_invokes, add_calls):
        add(agent)
    add_routes(agent, KIT)
    return agent


def add_turns(agent):
    @agent.message("edit")
    async def edit(context):
        sent = await context.send_activity("Draft")
        await context.update_activity(Activity(type="message", id=sent, text="Edited"))
        await context.delete_activity(sent)

    @agent.message("proactive")
    async def proactive(context):
        later = Proactive(context.runtime)
        await later.store_conversation(context)
        await later.send_activity(context.activity.conversation.id, "Later")

    @agent.message("continue")
    async def carry_on(context):
        await Proactive(context.runtime).continue_conversation("a:dana", say_name)

    @agent.message("create")
    async def create(context):
        await Proactive(context.runtime).create_chat("29:ana")

    @agent.message("me", sign_in="graph")
    async def me(context):
        await context.send_activity(f"Signed in: {bool(await context.token('graph'))}")

    @agent.message("sign out")
    async def sign_out(context):
        await context.sign_out("graph")


async def say_name(context):
    await context.send_activity(f"{context.activity.type} {context.activity.name}")


def add_invokes(agent):
    teams = TeamsAgentExtension(agent)

    @agent.adaptive_card.action_execute("card")
    async def new_card(context):
        return CARD

    @agent.adaptive_card.action_execute("say")
    async def say(context, data):
        return f"Got {data['note']}"

    @agent.adaptive_card.search("cities")
    async def cities(context, search):
        return {search.query_text.title(): "1"}

    @teams.task_modules.fetch("edit")
    async def open_dialog(context):
        return Dialog(card=CARD, title="Edit", width="small", height=300)

    @teams.task_modules.submit("edit")
    async def close_dialog(context, data):
        return f"Saved {data['note']}"

    @teams.message_extensions.query("find")
    async def find(context, query):
        return [with_preview(CARD, query.parameters[0].value)]

    @teams.message_extensions.submit_action("make")
    async def make(context):
        return CARD


def add_calls(agent):
    other = RemoteAgent(agent, "other")

    @agent.message("ask")
    async def ask(context):
        await context.send_activity(f"Heard: {(await other.ask(context, 'count'))[0].text}")

    @agent.message("^forward (.*)")
    async def forward(context):
        await other.forward(context, Activity(type="message", text=context.match[1]))

    @other.on_end
    async def ended(context, end):
        await context.send_activity(f"Ended: {end.value}")

    @agent.message("count")
    async def count(context, state):
        state.conversation["n"] = state.conversation.get("n", 0) + 1
        await context.send_activity(f"Kit {state.conversation['n']} for {context.principal.caller}")
