"""The decorators for what only Teams sends."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from agents_core.app.kinds import Kind, RouteGroup, parse
from agents_core.app.routes import Routes, event_type
from agents_core.schema.activity import Activity
from agents_core.schema.base import Json, dig, dig_text
from agents_core.teams import answers
from agents_core.teams.models import (
    ChannelInfo,
    Feedback,
    FileConsent,
    LinkQuery,
    MeetingDetails,
    MeetingParticipants,
    MessagingExtensionAction,
    MessagingExtensionQuery,
    ReadReceipt,
    TaskModuleRequest,
    TeamInfo,
)


def _is_event(name: str) -> Callable[[Activity], bool]:
    return lambda activity: event_type(activity).lower() == name.lower()


def _says(field: str, wanted: str) -> Callable[[Activity], bool]:
    return lambda activity: dig_text(activity.value, field) == wanted


def _change(subject: str, what: str) -> Kind:
    return Kind(
        "conversationUpdate",
        test=_is_event(subject + what),
        data=lambda activity: dig(activity.channel_data, subject),
        shape=TeamInfo if subject == "team" else ChannelInfo,
    )


def _event(name: str, shape: Any) -> Kind:
    return Kind("event", f"application/vnd.microsoft.{name}", shape=shape)


def _extension(name: str, shape: Any, answer: Callable[[Any], object]) -> Kind:
    return Kind("invoke", f"composeExtension/{name}", shape=shape, answer=answer)


def _command(name: str, shape: Any, answer: Callable[[Any], object]) -> Kind:
    return replace(_extension(name, shape, answer), key=lambda activity: dig_text(activity.value, "commandId"))


def _submission(preview_action: str) -> Kind:
    kind = _command("submitAction", MessagingExtensionAction, answers.action)
    return replace(kind, test=_says("botMessagePreviewAction", preview_action), data_for={Activity: _preview})


def _preview(activity: Activity) -> Activity | None:
    return next(iter(parse(MessagingExtensionAction, activity.value).bot_activity_preview), None)


def _link(name: str) -> Kind:
    return replace(_extension(name, LinkQuery, answers.results), key=lambda activity: dig_text(activity.value, "url"))


def _inputs(activity: Activity) -> Json:
    return dig(activity.value, "data") or {}


def _dialog(name: str, answer: Callable[[Any], object]) -> Kind:
    kind = Kind("invoke", name, key=lambda activity: dig_text(_inputs(activity), "verb"), data=_inputs, answer=answer)
    return replace(kind, data_for={TaskModuleRequest: lambda activity: activity.value})


class MessageExtensions(RouteGroup):
    query = _command("query", MessagingExtensionQuery, answers.results)
    select_item = _extension("selectItem", Any, answers.results)
    query_link = _link("queryLink")
    anonymous_query_link = _link("anonymousQueryLink")
    fetch_task = _command("fetchTask", MessagingExtensionAction, answers.dialog)
    submit_action = _submission("")
    message_preview_edit = replace(_submission("edit"), answer=answers.dialog)
    message_preview_send = _submission("send")
    query_setting_url = _extension("querySettingUrl", MessagingExtensionQuery, answers.settings_page)
    setting = _extension("setting", MessagingExtensionQuery, answers.nothing)
    card_button_clicked = _extension("onCardButtonClicked", Any, answers.nothing)


class TaskModules(RouteGroup):
    fetch = _dialog("task/fetch", answers.dialog)
    submit = _dialog("task/submit", answers.dialog)


class Config(RouteGroup):
    fetch = _dialog("config/fetch", answers.config)
    submit = _dialog("config/submit", answers.config)


class FileConsents(RouteGroup):
    accept = Kind("invoke", "fileConsent/invoke", _says("action", "accept"), shape=FileConsent, answer=answers.nothing)
    decline = replace(accept, test=_says("action", "decline"))


class Messages(RouteGroup):
    edit = Kind("messageUpdate", test=_is_event("editMessage"))
    undelete = Kind("messageUpdate", test=_is_event("undeleteMessage"))
    soft_delete = Kind("messageDelete", test=_is_event("softDeleteMessage"))
    read_receipt = _event("readReceipt", ReadReceipt)
    feedback = Kind(
        "invoke",
        "message/submitAction",
        _says("actionName", "feedback"),
        data=Feedback.fields_in,
        shape=Feedback,
        answer=answers.nothing,
    )
    feedback_form = Kind("invoke", "message/fetchTask", data=Feedback.fields_in, shape=Feedback, answer=answers.dialog)
    execute_action = Kind("invoke", "actionableMessage/executeAction")


class Meetings(RouteGroup):
    start = _event("meetingStart", MeetingDetails)
    end = _event("meetingEnd", MeetingDetails)
    participants_join = _event("meetingParticipantJoin", MeetingParticipants)
    participants_leave = _event("meetingParticipantLeave", MeetingParticipants)


class Channels(RouteGroup):
    created = _change("channel", "Created")
    deleted = _change("channel", "Deleted")
    renamed = _change("channel", "Renamed")
    restored = _change("channel", "Restored")
    shared = _change("channel", "Shared")
    unshared = _change("channel", "Unshared")
    member_added = _change("channel", "MemberAdded")
    member_removed = _change("channel", "MemberRemoved")


class Teams(RouteGroup):
    archived = _change("team", "Archived")
    unarchived = _change("team", "Unarchived")
    deleted = _change("team", "Deleted")
    hard_deleted = _change("team", "HardDeleted")
    renamed = _change("team", "Renamed")
    restored = _change("team", "Restored")


class TeamsAgentExtension:
    """`teams = TeamsAgentExtension(agent)`, then for example `@teams.task_modules.fetch("edit")`."""

    def __init__(self, agent: Routes) -> None:
        self.message_extensions = MessageExtensions(agent.router)
        self.task_modules = TaskModules(agent.router)
        self.config = Config(agent.router)
        self.file_consent = FileConsents(agent.router)
        self.messages = Messages(agent.router)
        self.meetings = Meetings(agent.router)
        self.channels = Channels(agent.router)
        self.teams = Teams(agent.router)
