"""The parameters of a Chat Trigger."""

from typing import ClassVar, Literal

from ...sdk.parameters import Fields, Options

ChatMode = Literal["lastNode", "responseNode", "responseNodes", "streaming"]


class ChatOptions(Options, frozen=True):
    response_mode: Literal["", ChatMode] = ""
    load_previous_session: Literal["notSupported", "memory", "manually"] = "notSupported"
    title: str = "Chat"
    subtitle: str = ""
    input_placeholder: str = "Type a message"
    show_welcome_screen: bool = False
    get_started: str = "New conversation"
    allow_file_uploads: bool = False
    allowed_files_mime_types: str = "*"
    custom_css: str = ""

    ignored: ClassVar[frozenset[str]] = frozenset(("allowedOrigins", "autoSaveHighlightedData"))


class Settings(Fields, frozen=True):
    initial_messages: str = "How can I help you today?"
    available_in_chat: bool = False
    options: ChatOptions = ChatOptions()

    @property
    def response_mode(self) -> ChatMode:
        return self.options.response_mode or usual_mode(self.available_in_chat)


def usual_mode(is_available_in_chat: bool) -> ChatMode:
    """That of a trigger whose options choose none."""
    return "streaming" if is_available_in_chat else "lastNode"
