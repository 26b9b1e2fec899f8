"""What an explorer tells the controller while it works. Each message crosses as JSON."""

import msgspec

from harness.explore.episode import BrokenClause, FinishedEpisode
from harness.model.recording import CellKey, pack
from harness.model.results import Result
from harness.model.stored import Record, to_json
from harness.scheduling.cells import last_of_stderr
from harness.support.files import Json


class PackedEpisode(Record, frozen=True):
    """As much of a finished episode as it takes to write its cell and its scenario's file."""

    key: CellKey
    world: str  # in which it began
    steps: list[Json]  # after that world's arrangement
    results: list[Result]
    recording: bytes  # packed
    stderr: str


class EpisodeEnded(Record, frozen=True, tag=True):
    """An episode has been played. If it failed, it is only counted here."""

    passed: PackedEpisode | None
    steps: int = 0
    operations: dict[str, int] = msgspec.field(default_factory=dict)  # how many calls of each
    worlds: dict[str, int] = msgspec.field(default_factory=dict)  # how many calls in each


class FailureFound(Record, frozen=True, tag=True):
    """A failure, as it was first seen or in a shorter form."""

    broken: BrokenClause
    episode: PackedEpisode
    came_back: bool  # whether it was seen on a new server


class ExplorerFailed(Record, frozen=True, tag=True):
    """The explorer cannot go on."""

    error: str


ExplorerMessage = EpisodeEnded | FailureFound | ExplorerFailed


def message_from_json(data: Json) -> ExplorerMessage:
    message: ExplorerMessage = msgspec.convert(data, ExplorerMessage)
    return message


def pack_episode(episode: FinishedEpisode) -> PackedEpisode:
    return PackedEpisode(
        key=episode.recording.cell,
        world=episode.moves[0].name,
        steps=to_json(episode.steps),
        results=episode.results,
        recording=pack(episode.recording),
        stderr=last_of_stderr(episode.recording),
    )
