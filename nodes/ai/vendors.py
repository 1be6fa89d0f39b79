"""Where each vendor's API is, and how its credential signs a request."""

from collections.abc import Callable

from msgspec import Struct

from ..http.credential import Credential
from ..http.encoding import headers_from
from ..http.messages import Signature
from ..values import is_truthy


def _bearer(credential: Credential) -> dict[str, str]:
    key, organization = credential.text("apiKey"), credential.text("organizationId")
    return {"Authorization": key and f"Bearer {key}", "OpenAI-Organization": organization}


def _api_key(credential: Credential) -> dict[str, str]:
    return {"X-Api-Key": credential.text("apiKey")}


class Vendor(Struct, frozen=True):
    credential_type: str
    usual_url: str
    url_field: str = "url"
    """The field of the credential that names another."""
    path: str = ""
    """What leads from that URL to the API that the SDK speaks."""
    headers: Callable[[Credential], dict[str, str]] = _bearer

    def base_url(self, credential: Credential) -> str:
        return (credential.text(self.url_field) or self.usual_url).rstrip("/") + self.path

    def signature(self, credential: Credential) -> Signature:
        headers = self.headers(credential)
        if is_truthy(credential.value("header")):
            headers[credential.text("headerName")] = credential.text("headerValue")
        filled = {name: value for name, value in headers.items() if name and value}
        return credential.restrict(Signature(headers_from(filled)))


ANTHROPIC = Vendor("anthropicApi", "https://api.anthropic.com", headers=_api_key)
DEEPSEEK = Vendor("deepSeekApi", "https://api.deepseek.com")
GEMINI = Vendor(
    "googlePalmApi", "https://generativelanguage.googleapis.com", "host", "/v1beta/openai"
)
GROQ = Vendor("groqApi", "https://api.groq.com/openai/v1")
OLLAMA = Vendor("ollamaApi", "http://localhost:11434", "baseUrl", "/v1")
OPENAI = Vendor("openAiApi", "https://api.openai.com/v1")
OPENROUTER = Vendor("openRouterApi", "https://openrouter.ai/api/v1")

VENDORS = (ANTHROPIC, DEEPSEEK, GEMINI, GROQ, OLLAMA, OPENAI, OPENROUTER)
