"""What the rendered book's Web Worker calls. Every argument and result is JSON or plain text."""

import json
from textwrap import shorten

from tilemodel.core.errors import InputError
from tilemodel.explorers import load_explorer
from tilemodel.explorers.kit.link import read_link, write_link

NOTICE_CHARACTERS = 200


def follow_link(name: str, fragment: str) -> dict[str, object]:
    """The knobs that a link asks for: none if it is silent on this explorer, the defaults if it is bad."""
    explorer = load_explorer(name)
    try:
        return {"texts": read_link(explorer, fragment)}
    except InputError as error:
        cause = shorten(str(error), NOTICE_CHARACTERS, placeholder=" …")
        return {"texts": explorer.texts(), "notice": f"These are the defaults, because the link is bad: {cause}"}


def draw(name: str, texts: dict[str, str], fragment: str) -> dict[str, object]:
    """The picture for these knobs, and the link that leads back to it."""
    explorer = load_explorer(name)
    return {"html": str(explorer.render(texts)), "fragment": write_link(explorer, texts, fragment)}


def answer(request: str) -> str:
    """Run one request, `{"action": ..., ARGUMENT: ...}`."""
    arguments = json.loads(request)
    action = arguments.pop("action")
    return json.dumps(draw(**arguments) if action == "draw" else follow_link(**arguments))
