"""Say "stages", "later", "signed", "broken" or "close"."""

from datetime import timedelta
from decimal import Decimal

from agents_core import ActionContext, AgentApplication, Approval, TurnContext, listed_in, requesters_manager
from agents_core.models import Confirmations
from orchestrations import create_app

agent = AgentApplication()
confirmations = Confirmations(agent)
MANAGER = Approval(name="manager", by=requesters_manager)
FINANCE = Approval(name="finance", by=listed_in("MANAGERS"), need=2)


@agent.action(approval=[MANAGER, FINANCE])
async def stages(context: ActionContext, amount: Decimal) -> dict:
    """Buy a laptop."""
    return {"order": 42}


@agent.action(after=timedelta(hours=1))
async def later(context: ActionContext, amount: Decimal) -> str:
    """Pay an invoice."""
    return "Paid."


@agent.action(sign_in="graph")
async def signed(context: ActionContext, amount: Decimal) -> str:
    """File an expense."""
    return "Filed."


@agent.action(approval=MANAGER)
async def broken(context: ActionContext, amount: Decimal) -> str:
    """Send a transfer."""
    raise ValueError("The bank is closed.")


@agent.action
async def close(context: ActionContext, number: int) -> str:
    """Close an account."""
    return f"Closed {number}."


@agent.message("close")
async def confirm(context: TurnContext) -> None:
    await confirmations.ask(context, close, number=7)


@agent.message()
async def ask(context: TurnContext) -> None:
    await context.start(agent.actions[context.activity.text], amount=Decimal(1200))


app = create_app(agent)
