"""Nodes that read, write and convert files."""

TYPES: dict[str, list[str]] = {
    "n8n-nodes-base.compression": ["compression:Compression"],
    "n8n-nodes-base.convertToFile": ["convert_to_file:ConvertToFile"],
    "n8n-nodes-base.extractFromFile": ["extract_from_file:ExtractFromFile"],
    "n8n-nodes-base.html": ["html:Html"],
    "n8n-nodes-base.htmlExtract": ["html_extract:HtmlExtract"],
    "n8n-nodes-base.markdown": ["markdown:Markdown"],
    "n8n-nodes-base.moveBinaryData": ["move_binary_data:MoveBinaryData"],
    "n8n-nodes-base.readBinaryFile": ["read_binary_file:ReadBinaryFile"],
    "n8n-nodes-base.readBinaryFiles": ["read_binary_file:ReadBinaryFiles"],
    "n8n-nodes-base.readPDF": ["read_pdf:ReadPdf"],
    "n8n-nodes-base.readWriteFile": ["read_write_file:ReadWriteFile"],
    "n8n-nodes-base.spreadsheetFile": ["spreadsheet_file:SpreadsheetFile"],
    "n8n-nodes-base.writeBinaryFile": ["write_binary_file:WriteBinaryFile"],
    "n8n-nodes-base.xml": ["xml:Xml"],
}
