"""The text of a PDF, and what the file says about itself. PDF.js reads it in the sandbox."""

from pathlib import Path

from ....sandbox import call_trusted
from ....sdk.context import Context
from ....sdk.threads import in_thread
from ....sdk.values import JsonObject
from .text import to_base64

SCRIPT = Path(__file__).with_suffix(".js")


async def read_pdf(
    context: Context,
    data: bytes,
    password: str,
    max_pages: int | None = None,
    join_pages: bool = True,
) -> JsonObject:
    encoded = await in_thread(to_base64, data)
    pdf = await call_trusted(context, SCRIPT, "readPdf", encoded, password, max_pages)
    return pdf | {"text": "\n\n".join(pdf["text"])} if join_pages else pdf
