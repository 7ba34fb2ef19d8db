"""The least that a datahub-actions pipeline can do with a change: look its URN up in a set."""

from pathlib import Path

from datahub_actions.action.action import Action
from datahub_actions.event.event_envelope import EventEnvelope
from datahub_actions.pipeline.pipeline_context import PipelineContext


class LookupAction(Action):
    def __init__(self, watched: set[str]) -> None:
        self.watched = watched
        self.due: set[str] = set()

    @classmethod
    def create(cls, config_dict: dict, ctx: PipelineContext) -> "LookupAction":
        return cls(set(Path(config_dict["urn_file"]).read_text().splitlines()))

    def act(self, event: EventEnvelope) -> None:
        if event.event.entityUrn in self.watched:
            self.due.add(event.event.entityUrn)

    def close(self) -> None:
        pass
