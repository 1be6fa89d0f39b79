"""Where each vendor's API is, and how its credential signs a request."""

from typing import Literal
from urllib.parse import quote

from msgspec import Struct, structs

from ..http.credential import Credential, Transmit
from ..http.encoding import headers_from
from ..http.messages import Request, Response, Signature
from ..http.oauth2 import send_with_token
from ..sdk.errors import NodeError
from ..sdk.values import is_truthy

AZURE_API_VERSION = "2025-03-01-preview"
"""n8n's default."""


class Vendor(Struct, frozen=True):
    credential_type: str
    usual_url: str
    url_field: str = "url"
    """The field of the credential that names another."""
    path: str = ""
    """What leads from that URL to the API that the SDK speaks."""
    key_header: str = ""
    """The header for the key, unless that is sent as a bearer token."""
    sdk: Literal["anthropic", "httpx2", "openai"] = "openai"
    """The package that speaks its protocol. With `httpx2`, we write the requests ourselves."""

    def base_url(self, credential: Credential) -> str:
        return (credential.text(self.url_field) or self.usual_url).rstrip("/") + self.path

    def signature(self, credential: Credential) -> Signature:
        key, organization = credential.text("apiKey"), credential.text("organizationId")
        as_bearer = {"Authorization": key and f"Bearer {key}", "OpenAI-Organization": organization}
        headers = {self.key_header: key} if self.key_header else as_bearer
        if is_truthy(credential.value("header")):
            headers[credential.text("headerName")] = credential.text("headerValue")
        filled = {name: value for name, value in headers.items() if name and value}
        return credential.restrict(Signature(headers_from(filled)))

    async def send(self, credential: Credential, request: Request, transmit: Transmit) -> Response:
        return await transmit(request, self.signature(credential))


class Azure(Vendor, frozen=True):
    """A classic resource has an address for each deployment. Foundry is like any other server."""

    deployment: str = ""

    def base_url(self, credential: Credential) -> str:
        if _is_foundry(credential):
            return _required(credential, "foundryEndpoint")
        endpoint = credential.text("endpoint").rstrip("/")
        endpoint = endpoint or f"https://{_required(credential, 'resourceName')}.openai.azure.com"
        return f"{endpoint}/openai/deployments/{quote(self.deployment, safe='')}"

    def signature(self, credential: Credential) -> Signature:
        signature = super().signature(credential)
        if _is_foundry(credential):
            return signature
        headers = headers_from({"api-key": credential.text("apiKey")})
        version = credential.text("apiVersion") or AZURE_API_VERSION
        return structs.replace(signature, headers=headers, query={"api-version": version})


class Entra(Azure, frozen=True):
    """Azure with a token of Entra ID. As in n8n, the application signs in as itself."""

    async def send(self, credential: Credential, request: Request, transmit: Transmit) -> Response:
        tenant = quote(credential.text("tenantId") or "common", safe="")
        usual_url = f"https://login.microsoftonline.com/{tenant}/oauth2/token"
        client = credential.with_fields(
            accessTokenUrl=credential.text("accessTokenUrl") or usual_url,
            grantType="clientCredentials",
            authentication="body",
            additionalBodyProperties={"resource": "https://cognitiveservices.azure.com/"},
        )
        versioned = structs.replace(request, query=self.signature(credential).query)
        return await send_with_token(client, versioned, transmit)


def _is_foundry(credential: Credential) -> bool:
    return credential.text("endpointType") == "foundry"


def _required(credential: Credential, field: str) -> str:
    if not (text := credential.text(field)):
        raise NodeError(f"The credential {credential.name!r} needs the field {field}")
    return text


ANTHROPIC = Vendor(
    "anthropicApi", "https://api.anthropic.com", key_header="X-Api-Key", sdk="anthropic"
)
AZURE = Azure("azureOpenAiApi", usual_url="")
AZURE_ENTRA = Entra("azureEntraCognitiveServicesOAuth2Api", usual_url="")
DEEPSEEK = Vendor("deepSeekApi", "https://api.deepseek.com")
GEMINI = Vendor(
    "googlePalmApi", "https://generativelanguage.googleapis.com", "host", "/v1beta/openai"
)
GROQ = Vendor("groqApi", "https://api.groq.com/openai/v1")
MISTRAL = Vendor("mistralCloudApi", "https://api.mistral.ai/v1")
OLLAMA = Vendor("ollamaApi", "http://localhost:11434", "baseUrl", "/v1")
OPENAI = Vendor("openAiApi", "https://api.openai.com/v1")
OPENROUTER = Vendor("openRouterApi", "https://openrouter.ai/api/v1")
XAI = Vendor("xAiApi", "https://api.x.ai/v1")

# Their own APIs have the options for a chat that their imitations of OpenAI's lack.
GEMINI_CHAT = structs.replace(GEMINI, path="/v1beta", key_header="X-Goog-Api-Key", sdk="httpx2")
OLLAMA_CHAT = structs.replace(OLLAMA, path="", sdk="httpx2")

VENDORS = (
    ANTHROPIC,
    AZURE,
    AZURE_ENTRA,
    DEEPSEEK,
    GEMINI,
    GROQ,
    MISTRAL,
    OLLAMA,
    OPENAI,
    OPENROUTER,
    XAI,
)
