"""What Azure would bill for: storage requests, Durable actions and function executions."""

from collections import Counter
from collections.abc import Awaitable

from support.faulty_storage import FaultyStorage
from support.refunds import Refunds

from agents_core import AgentApplication, TurnContext
from agents_dev.testing import World
from benchmarks.bench import Bench, print_table
from orchestrations import create_app

# The scheduler bills each message that it dispatches to the app.
ACTIONS = {
    "executionStarted",
    "taskScheduled",
    "taskCompleted",
    "timerFired",
    "eventRaised",
    "subOrchestrationInstanceCompleted",
}


def history(world: World) -> Counter[str]:
    return Counter(event.WhichOneof("eventType") for one in world.engine.instances.values() for event in one.history)


async def count(what: str, world: World, storage: FaultyStorage, *steps: Awaitable[object]) -> list[object]:
    storage.requests.clear()
    before = history(world)
    for step in steps:
        await step
    requests, events = Counter(operation for operation, _ in storage.requests), history(world) - before
    executions = len(steps) + events["orchestratorStarted"] + events["taskScheduled"]
    return [
        what,
        *(requests[one] for one in ("read", "write", "delete")),
        sum(events[one] for one in ACTIONS),
        executions,
    ]


async def touch(context: TurnContext) -> None:
    context.state.conversation["seen"] = True


async def run(_bench: Bench) -> None:
    rows, refunds, with_user = [], Refunds(), AgentApplication(user=dict)
    refunds.agent.message("hi")(touch)
    refunds.agent.message("slow", long_running=True)(touch)
    refunds.agent.message("me", sign_in="graph")(touch)
    with_user.message()(touch)
    storage = FaultyStorage()
    async with World(create_app(refunds.agent, storage=storage)) as world:
        dana, ana, ben = world.people("dana", "ana", "ben")
        rows.append(await count("A turn, first on this instance", world, storage, dana.say("hi")))
        rows.append(await count("A warm turn", world, storage, dana.say("hi")))
        rows.append(await count("A long-running turn", world, storage, dana.say("slow")))
        rows.append(await count("A sign-in and its resumed turn", world, storage, dana.say("me"), dana.sign_in()))
        rows.append(await count("An approval, 2 of 3", world, storage, dana.say("120"), ana.approve(), ben.approve()))
        await dana.say("120")
        await ana.approve()
        rows.append(await count("Its last vote, to the result", world, storage, ben.approve()))
        await world.restart(create_app(with_user, storage=storage))
        await dana.say("hi")
        rows.insert(2, await count("A warm turn with user state", world, storage, dana.say("hi")))
    print_table(["", "Reads", "Writes", "Deletes", "Durable actions", "Function executions"], rows)
