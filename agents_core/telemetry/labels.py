"""The labels that an activity gives a metric."""

_TYPES = frozenset(
    "command commandResult contactRelationUpdate conversationUpdate endOfConversation event handoff "  # noqa: SIM905
    "installationUpdate invoke message messageDelete messageReaction messageUpdate suggestion trace typing".split()
)
_CHANNELS = frozenset(
    "agents agui directline directlinespeech email emulator facebook line m365extensions msteams "  # noqa: SIM905
    "outlook pva-studio slack sms telegram telephony webchat".split()
)


def activity_labels(activity_type: str, channel_id: str) -> dict[str, str]:
    """An activity's type and channel. A client chooses them, so any that the kit does not know is `other`."""
    channel = channel_id.partition(":")[0].lower()
    return {
        "activity.type": activity_type if activity_type in _TYPES else "other",
        "activity.channel_id": channel if channel in _CHANNELS else "other",
    }
