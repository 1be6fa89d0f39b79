"""The parameters of Guardrails."""

from typing import Annotated, Literal

from msgspec import field

from ...sdk.parameters import Fields, Inside, Options


class PersonalData(Fields, frozen=True):
    type: Literal["", "all", "selected"] = "all"
    entities: list[str] = []


class SecretKeys(Fields, frozen=True):
    permissiveness: Literal["strict", "balanced", "permissive"] = "balanced"


class Urls(Fields, frozen=True):
    allowed_urls: str = ""
    allowed_schemes: list[str] = field(default_factory=lambda: ["https"])
    block_userinfo: bool = True
    allow_subdomains: bool = True


class Pattern(Fields, frozen=True):
    name: str = ""
    value: str = ""


class Judgement(Fields, frozen=True):
    """A check by a model."""

    name: str = "Custom Guardrail"
    threshold: float = 0.7
    prompt: str = ""


class Guardrails(Options, frozen=True):
    keywords: str = ""
    pii: Annotated[PersonalData, Inside("value")] | None = None
    secret_keys: Annotated[SecretKeys, Inside("value")] | None = None
    urls: Annotated[Urls, Inside("value")] | None = None
    custom_regex: Annotated[list[Pattern], Inside("regex")] = []
    jailbreak: Annotated[Judgement, Inside("value")] | None = None
    nsfw: Annotated[Judgement, Inside("value")] | None = None
    topical_alignment: Annotated[Judgement, Inside("value")] | None = None
    custom: Annotated[list[Judgement], Inside("guardrail")] = []


class Settings(Fields, frozen=True):
    text: str = ""
    guardrails: Guardrails = Guardrails()
    customize_system_message: bool = False
    system_message: str = ""
