"""The azd hooks that make the Entra registration: `create` before provisioning, and `configure` after it."""

import argparse
import asyncio
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping

import aiohttp

from agents_core.errors import AgentsError
from agents_core.settings import normalise
from agents_dev.deploy.registration import GRAPH, Registrations

_CLIENT_ID = "AGENT_ENTRA_CLIENT_ID"


async def run_hook(step: str, environ: Mapping[str, str]) -> str:
    """Returns what to tell the user."""
    values = normalise(environ)

    def given(name: str) -> str:
        if name not in values:
            raise AgentsError("AK916", f"The azd environment has no {name}. Run `azd up`.")
        return values[name]

    if values.get("AGENT_SIGN_IN", "").lower() in ("false", "no", "off", "0"):
        return "AGENT_SIGN_IN is false, so Entra is left as it is."
    if step == "create" and _CLIENT_ID in values:
        return f"Using the Entra registration {values[_CLIENT_ID]}."
    if step == "configure" and values.get("AGENT_SIGN_IN_CLIENT_ID") != given(_CLIENT_ID):
        raise AgentsError("AK916", "The bot was provisioned without this registration. Run `azd provision` again.")
    # The subscription comes first, because azd chooses the token's tenant by it.
    name = f"{given('AZURE_ENV_NAME')} ({given('AZURE_SUBSCRIPTION_ID')[:8]})"
    token = json.loads(_azd("auth", "token", "--scope", f"{GRAPH}/.default", "--output", "json"))["token"]
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(60), trust_env=True) as http:
        registrations = Registrations(http, token)
        if step == "create":
            client_id = await registrations.create(name)
            _azd("env", "set", _CLIENT_ID, client_id)
            return f"Made the Entra registration {name!r}: {client_id}."
        await registrations.configure(given(_CLIENT_ID), given("AZURE_TENANT_ID"), given("AGENT_BOT_ID"))
        return "The Entra registration is ready for sign-in and the API."


def _azd(*arguments: str) -> str:
    program = shutil.which("azd")
    if not program:
        raise AgentsError("AK916", "azd is not on the PATH. Install the Azure Developer CLI.")
    done = subprocess.run([program, *arguments], capture_output=True, encoding="utf-8", check=False)  # noqa: S603
    if done.returncode:
        cause = (done.stderr or done.stdout).strip()
        raise AgentsError("AK916", f"`azd {' '.join(arguments)}` failed: {cause} Try `azd auth login`.")
    return done.stdout


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=("create", "configure"))
    try:
        print(asyncio.run(run_hook(parser.parse_args().step, os.environ)))
    except AgentsError as error:
        sys.exit(str(error))
