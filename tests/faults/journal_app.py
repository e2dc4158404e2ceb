"""An agent that writes down each run of its handler and its action, where a killed process cannot take it back."""

import asyncio
import json
import os
import time
from pathlib import Path

from agents_core import AgentApplication, Approval, listed_in
from agents_core.storage import heartbeat
from agents_core.storage.blob import BlobStorage
from agents_core.turns import hand_over
from orchestrations import create_app

# Processes that are killed and frozen cannot share a test clock, so the short run shortens the waits themselves.
PACE = float(os.environ["PACE"])
heartbeat.LEASE_SECONDS *= PACE
heartbeat.RENEW_SECONDS *= PACE
hand_over.HAND_OVER_SECONDS *= PACE

if os.environ.get("WITHOUT") == "lease":
    heartbeat.LEASE_SECONDS = 0
elif os.environ.get("WITHOUT") == "ballot-condition":
    conditional = BlobStorage.write

    async def unconditional(self, key, data, etag):
        if key.startswith("request/") and etag:
            await asyncio.sleep(0.05)
            return (await self._container.get_blob_client(key).upload_blob(data, overwrite=True))["etag"]
        return await conditional(self, key, data, etag)

    BlobStorage.write = unconditional

agent = AgentApplication(user=dict)


def note(**entry):
    with Path(os.environ["JOURNAL"]).open("a") as journal:
        journal.write(json.dumps(entry | {"pid": os.getpid(), "at": time.time()}) + "\n")


@agent.action(approval=Approval(by=listed_in("MANAGERS"), need=2))
async def refund(context, number: int) -> str:
    note(ran="body", number=number, key=context.idempotency_key)
    await asyncio.sleep(0.2)
    return f"paid {number}"


@agent.message(r"^refund (\d+)")
async def ask(context):
    request = await context.start(refund, int(context.match[1]))
    note(ran="ask", number=int(context.match[1]), key=request.id)


@agent.message("^slow", long_running=True)
@agent.message()
async def count(context):
    number = int(context.activity.text.split()[1])
    note(ran="turn", number=number, key=context.activity.id)
    await asyncio.sleep(0.01)
    for scope in (context.state.conversation, context.state.user):
        scope.setdefault("turns", []).append(number)
    await context.send_activity(f"counted {number}")


app = create_app(agent)
