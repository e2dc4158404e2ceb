"""Prints the CPU time of an echo turn, client and stand-ins included: `python tests/telemetry/cost.py on` or `off`."""

import asyncio
import sys
import time

from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider

from agents_core import AgentApplication
from agents_dev.testing import World

WARM_UP = 200
TURNS = 2000

agent = AgentApplication()


@agent.message()
async def echo(context):
    await context.send_activity(context.activity.text)


async def milliseconds_a_turn():
    async with World(agent) as world:
        people = [world.person(f"user{number}") for number in range(WARM_UP + TURNS)]
        for person in people[:WARM_UP]:
            await world.post(person.activity("hello"))
        began = time.process_time()
        for person in people[WARM_UP:]:
            await world.post(person.activity("hello"))
        return (time.process_time() - began) * 1000 / TURNS


if __name__ == "__main__":
    if sys.argv[1] == "on":
        trace.set_tracer_provider(TracerProvider())
        metrics.set_meter_provider(MeterProvider([InMemoryMetricReader()]))
    sys.stdout.write(f"{asyncio.run(milliseconds_a_turn()):.2f} ms a turn\n")
