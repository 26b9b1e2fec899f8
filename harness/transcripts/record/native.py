"""Our own files: a recording for each example, and the protocol snapshot."""

import json
from typing import Any

from harness.support.files import Json
from harness.support.schemas import FORMAT
from harness.transcripts.record import trim
from harness.transcripts.record.layout import transcript_json
from harness.transcripts.record.stored import SNAPSHOT
from harness.transcripts.record.take import Recorder, Take

_WIDTH = 160


def files_of(take: Take, recorder: Recorder) -> dict[str, str]:
    """The text of each file, by its path within the port's transcripts folder."""
    prose = recorder.rules.prose
    head = {"format": FORMAT, "recorded": _what_was_recorded(recorder)}
    protocol = json.loads(trim.hash_prose(json.dumps(take.protocol, sort_keys=True), prose))
    files = {
        SNAPSHOT: {**head, "rewrites": [*take.protocol_rewrites, trim.HASHED], "protocol": protocol}
    }
    for example in take.examples:
        files[f"{example.scenario.id}.json"] = {
            **head,
            "rewrites": [*example.rewrites, trim.HASHED, trim.LEFT_OUT],
            **transcript_json(trim.with_hashed_prose(example.recording, prose)),
        }
    return {name: _compact_json(value) + "\n" for name, value in files.items()}


def _what_was_recorded(recorder: Recorder) -> Json:
    subject = recorder.subject
    return {
        "port": subject.port,
        "repository": subject.repository,
        "version": subject.version,
        "origin": subject.origin,
        "commit": subject.commit,
        "dirty": subject.dirty,
    }


def _compact_json(value: Any, indent: str = "") -> str:
    """JSON in which whatever is short or flat is on one line, for small files and small diffs."""
    flat = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, dict | list) or len(flat) <= _WIDTH:
        return flat
    inner = indent + " "
    if isinstance(value, list):
        items = [inner + _compact_json(each, inner) for each in value]
        return "[\n" + ",\n".join(items) + f"\n{indent}]"
    if not any(isinstance(each, dict | list) for each in value.values()):
        return flat
    members = [f"{inner}{json.dumps(k)}: {_compact_json(v, inner)}" for k, v in value.items()]
    return "{\n" + ",\n".join(members) + f"\n{indent}}}"
