"""`agents-kit approvals`."""

import argparse
import json
import os
import sys
from pathlib import Path

import aiohttp

from agents_core.app.request import Outcome
from agents_core.errors import AgentsError
from agents_core.schema.base import Json
from agents_dev.approvals_client import ApprovalsClient, find_token, read_url
from agents_dev.terminal import as_csv, as_json, as_table, printable

_STATUSES = ("open", "held", *(outcome.value for outcome in Outcome), "retired")
_FILTERS = {
    "action": "the action's name",
    "requester": "an Entra object id",
    "approver": "an Entra object id",
    "since": "opened at or after this ISO date or time, in UTC unless it says otherwise",
    "until": "opened before this",
}
_BRIEF = ("id", "status", "action", "arguments", "requester", "tally", "opened")
_VOTE = ("approver", "name", "decision", "comment", "via", "at")
_COLUMNS = (*_BRIEF, "title", "requester_id", "request_id", "stage", "approvers", "deadline", "closed", "detail")
_LAST_COLUMNS = ("stage_name", "stage_status", "request_status")
"""They follow the vote's columns. People's spreadsheets rely on each column's place, so add new ones at the end."""
_REQUEST_COLUMNS = ("id", "status", "action", "arguments", "title", "detail", "result")
_EITHER_ID = "the id of an approval, or of a request"
_REFUSALS = {
    "already_voted": "you have already voted",
    "closed": "the approval is closed",
    "own_request": "it is your own request",
    "not_an_approver": "you are not one of its approvers",
}


def configure(parser: argparse.ArgumentParser) -> None:
    operations = parser.add_subparsers(dest="operation", required=True, metavar="OPERATION")

    def add(name: str, summary: str, default_format: str = "table") -> argparse.ArgumentParser:
        one = operations.add_parser(name, help=summary, description=summary.capitalize() + ".")
        one.add_argument("--url", help="the agent (default: AGENTS_URL, or http://127.0.0.1:7071)")
        one.add_argument("--audience", help="ask `az` for a token for this app id URI (default: AGENTS_API_AUDIENCE)")
        one.add_argument("--as", dest="person", metavar="NAME", help="be this person, to a local anonymous agent")
        one.add_argument("--role", action="append", default=[], help="an app role for --as, such as Approvals.Audit")
        one.add_argument("--format", type=str.lower, choices=("table", "json", "csv"), default=default_format)
        one.add_argument("--output", type=Path, metavar="FILE", help="write to this file")
        if name in ("list", "export"):
            one.add_argument("--status", type=_as_typed, choices=_STATUSES)
            for field, meaning in _FILTERS.items():
                one.add_argument(f"--{field}", help=meaning)
        else:
            one.add_argument("id", type=str.strip, help="the approval's id" if name == "decide" else _EITHER_ID)
        return one

    add("list", "list the newest approvals").add_argument("--limit", type=int, default=50, help="default 50")
    add("show", "show one approval with its votes, or one request with its journal")
    decide = add("decide", "approve or reject")
    decide.add_argument("decision", type=str.lower, choices=("approve", "reject"))
    decide.add_argument("--comment", default="")
    add("cancel", "cancel a request of your own")
    add("export", "write every approval, with a row for each vote", "csv").set_defaults(limit=None)


def _as_typed(text: str) -> str:
    return text.strip().lower()


async def run(args: argparse.Namespace) -> None:
    url = read_url(args.url or os.environ.get("AGENTS_URL", "").strip() or "http://127.0.0.1:7071")
    token = await find_token(url, args.person, args.role, args.audience)
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=60)) as http:
        client = ApprovalsClient(http, url, token)
        if args.operation in ("list", "export"):
            await _list(client, args)
        elif args.operation == "decide":
            await _decide(client, args)
        else:
            if args.operation == "cancel":
                await client.cancel(args.id)
            await _show(client, args)


async def _list(client: ApprovalsClient, args: argparse.Namespace) -> None:
    filters = {name: getattr(args, name) for name in ("status", *_FILTERS) if getattr(args, name)}
    found, has_more = await client.search(filters, args.limit)
    formats = {"table": _approvals_table, "csv": _approvals_csv, "json": as_json}
    _write(formats[args.format](found), args.output)
    if has_more:
        print("There may be more. Raise --limit, or use export.", file=sys.stderr)


async def _decide(client: ApprovalsClient, args: argparse.Namespace) -> None:
    if "-" not in args.id:
        raise AgentsError("AK942", "A vote is for one stage, so its id ends in that stage's number, such as -1.")
    answer = await client.decide(args.id, args.decision, args.comment)
    verdict = answer["verdict"]
    if verdict != "counted":
        raise AgentsError("AK943", f"The vote was not counted: {_REFUSALS.get(verdict) or printable(verdict)}.")
    _write(_approval_text(answer["approval"], args.format), args.output)


async def _show(client: ApprovalsClient, args: argparse.Namespace) -> None:
    found = await client.read(args.id)
    text = _approval_text(found, args.format) if "id" in found else _request_text(found["request"], args.format)
    _write(text, args.output)


def _write(text: str, output: Path | None) -> None:
    if output is None:
        sys.stdout.buffer.write(text.encode())
        return
    try:
        output.write_bytes(text.encode())
    except OSError as error:
        raise AgentsError("AK944", f"{output} cannot be written: {error.strerror}.") from None


def _fields(approval: Json) -> dict[str, str]:
    """An approval's cells, by column. An agent on an older release sends nothing for the last three."""
    request = approval.get("request")
    return {
        "id": approval["id"],
        "status": approval["status"],
        "action": approval["action"],
        "arguments": json.dumps(approval["arguments"], ensure_ascii=False),
        "requester": approval["requester"]["name"] or approval["requester"]["id"],
        "tally": f"{sum(vote['decision'] == 'approve' for vote in approval['votes'])} of {approval['need']}",
        "opened": approval["openedAt"],
        "title": approval["title"],
        "requester_id": approval["requester"]["id"],
        "request_id": approval["requestId"],
        "stage": f"{approval['stage']} of {approval['stages']}",
        "approvers": " ".join(approval["approvers"]),
        "deadline": approval["deadline"],
        "closed": approval["closedAt"] or "",
        "detail": approval["detail"],
        "stage_name": approval.get("stageName", ""),
        "stage_status": approval.get("stageStatus", ""),
        "request_status": _standing(request) if request else "",
    }


def _standing(request: Json) -> str:
    return str(request["outcome"] or request["status"])


def _approvals_table(approvals: list[Json]) -> str:
    columns = (*_BRIEF, "request_status")
    rows = [[name.upper() for name in columns]]
    for approval in approvals:
        fields = _fields(approval)
        rows.append([fields[name] for name in columns])
    return as_table(rows)


def _approvals_csv(approvals: list[Json]) -> str:
    """A row for each vote. An approval with no votes still has one."""
    rows = [[*_COLUMNS, *(f"vote_{name}" for name in _VOTE), *_LAST_COLUMNS]]
    for approval in approvals:
        fields = _fields(approval)
        first = [fields[name] for name in _COLUMNS]
        last = [fields[name] for name in _LAST_COLUMNS]
        for vote in approval["votes"] or [{}]:
            rows.append([*first, *(vote.get(name, "") for name in _VOTE), *last])
    return as_csv(rows)


def _approval_text(approval: Json, output_format: str) -> str:
    if output_format == "json":
        return as_json(approval)
    if output_format == "csv":
        return _approvals_csv([approval])
    rows = [[name, text] for name, text in _fields(approval).items() if text]
    for vote in approval["votes"]:
        who = f"{vote['name']} ({vote['approver']})".strip()
        rows.append(["vote", f"{vote['at']} {vote['decision']} by {who} via {vote['via']} {vote['comment']}"])
    rows += [["refused", "{at} {person} via {via}: {verdict}".format_map(one)] for one in approval["refusals"]]
    return as_table(rows)


def _request_text(request: Json, output_format: str) -> str:
    if output_format == "json":
        return as_json({"request": request})
    result = request.get("result")
    fields = request | {
        "status": _standing(request),
        "arguments": json.dumps(request["arguments"], ensure_ascii=False),
        "result": "" if result is None else json.dumps(result, ensure_ascii=False),
    }
    if output_format == "csv":
        return as_csv([_REQUEST_COLUMNS, [fields[name] for name in _REQUEST_COLUMNS]])
    rows = [[name, fields[name]] for name in _REQUEST_COLUMNS if fields[name]]
    rows += [[entry["kind"], _entry_text(request, entry)] for entry in request["journal"]]
    return as_table(rows)


def _entry_text(request: Json, entry: Json) -> str:
    """A stage is named by the id that `show` and `decide` take."""
    name = f"{request['id']}-{entry['name']}" if entry["kind"] == "approval" else entry["name"]
    when = f"at {entry['closedAt']}" if entry["closedAt"] else f"until {entry['deadline']}"
    return f"{name}: {entry['status']} {when}"
