"""What an agent gets of a server's result: its text, images and structure, without the credential, within a budget."""

import re
from typing import Any

import mcp_types as types
from pydantic_core import from_json, to_json

from wicketgate.tools import RESULT_BYTES
from wicketgate_servers.masking import Masker

IMAGE_BYTES = 3_000_000
"""In base64, for all of a result's images."""
_MOST_BLOCKS = 500
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def passed_on(result: types.CallToolResult, masker: Masker) -> dict[str, Any]:
    content: list[dict[str, str]] = []
    omitted: set[str] = {"further blocks"} if len(result.content) > _MOST_BLOCKS else set()
    text_left, images_left = RESULT_BYTES, IMAGE_BYTES
    for block in _masked(result.content[:_MOST_BLOCKS], masker):
        if (text := text_of(block)) is not None:
            whole = text.encode()
            kept = whole[:text_left]
            if len(kept) < len(whole):
                omitted.add(f"text past {RESULT_BYTES:,} bytes")
            content += [{"type": "text", "text": kept.decode(errors="ignore")}] if kept else []
            text_left -= len(kept)
        elif not (isinstance(block, types.ImageContent) and _is_a_common_image(block)):
            omitted.add("content that is neither text nor a common kind of image")
        elif len(block.data) > images_left:
            omitted.add(f"images past {IMAGE_BYTES:,} bytes")
        elif masker.masked_text(block.data) != block.data:
            omitted.add("an image that holds the server's credential")
        else:
            content.append({"type": "image", "data": block.data, "mimeType": block.mime_type})
            images_left -= len(block.data)

    structured = _structured(result.structured_content, masker)
    if structured is None and result.structured_content is not None:
        omitted.add(f"the structured result, which must be an object of at most {RESULT_BYTES:,} bytes")
    if omitted:
        content.append({"type": "text", "text": f"[Wicketgate left out: {'; '.join(sorted(omitted))}.]"})
    return {"content": content} | ({} if structured is None else {"structuredContent": structured})


def _masked(blocks: list[types.ContentBlock], masker: Masker) -> list[types.ContentBlock]:
    """Before anything is cut, and as one text, since a credential may run on from one block into the next."""
    texts = [text_of(block) for block in blocks]
    joined = "".join(filter(None, texts))
    if (masked := masker.masked_text(joined)) == joined:
        # One block's last character may change how the next one's first are read.
        parts = [masker.masked_text(text) for text in texts if text and text != joined]
        if not parts or (masked := "".join(parts)) == joined:
            return blocks
    others = (block for block, text in zip(blocks, texts, strict=True) if text is None)
    return [types.TextContent(text=masked), *others]


def _is_a_common_image(image: types.ImageContent) -> bool:
    return image.mime_type in _IMAGE_TYPES and bool(re.fullmatch(r"[A-Za-z0-9+/\r\n]+={0,2}\s?", image.data))


def text_of(block: types.ContentBlock) -> str | None:
    """Resources are given as text, since an agent cannot ask for one through Wicketgate."""
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        return f"{block.name}: {block.uri}"
    if isinstance(block, types.EmbeddedResource) and isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    return None


def _structured(value: Any, masker: Masker) -> dict[str, Any] | None:
    """Clients of the 2025 revisions take nothing but an object."""
    try:
        spelt = to_json(value)
        masked = from_json(masker.masked(spelt), allow_inf_nan=False) if len(spelt) <= RESULT_BYTES else None
    except ValueError:
        return None
    return masked if isinstance(masked, dict) else None
