"""What a server says about itself: its info, capabilities, tools, resources and prompts."""

from harness.conductor.connection import Connection
from harness.model.wire import dig, objects
from harness.support.files import Json
from harness.support.text import brief
from harness.transcripts.record.vetting import Refused

# By key: the method that lists them, and the capability that promises it.
FAMILIES = {
    "tools": ("tools/list", "tools"),
    "resources": ("resources/list", "resources"),
    "resourceTemplates": ("resources/templates/list", "resources"),
    "prompts": ("prompts/list", "prompts"),
}
_HELLO_KEYS = ("protocolVersion", "serverInfo", "capabilities", "instructions")
_METHOD_NOT_FOUND = -32601
_SEE_WHY = "Run the protocol scenarios to see why."


def read_protocol(server: Connection) -> Json:
    hello = server.conversation.labelled("opening")[0].result
    protocol = {key: hello[key] for key in _HELLO_KEYS if key in hello}
    for family, (method, capability) in FAMILIES.items():
        offered = dig(hello, "capabilities", capability) is not None or family == "tools"
        pages = server.pages(method) if offered else []
        optional = family == "resourceTemplates" and len(pages) == 1
        if optional and dig(pages[0].response, "error", "code") == _METHOD_NOT_FOUND:
            protocol["unsupportedMethods"], pages = [method], []
        for page in pages:
            if not isinstance(dig(page.result, family), list) or server.log.overflow:
                said = server.log.overflow or brief(page.response or "no reply", 200)
                raise Refused(f"{method} failed: {said}", _SEE_WHY)
        listed = [each for page in pages for each in objects(page.result[family])]
        if not all(isinstance(each.get("name"), str) for each in listed):
            raise Refused(f"{method} has an entry with no name.", _SEE_WHY)
        protocol[family] = sorted(listed, key=lambda each: each["name"])
    return protocol
