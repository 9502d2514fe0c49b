"""The worker's side of the `tune` engine."""

from typing import Any, Self

from ray import tune

from pavesearch.cluster.worker import execute


class Parcel:
    """Carries data in a trial's config or result. Taking it empties it, so Tune stores none of it."""

    def __init__(self, content: Any = None) -> None:
        self.content = content

    def take(self) -> Any:
        content, self.content = self.content, None
        return content

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class UnitTrainable(tune.Trainable):
    """One step is the whole trial, which saves the round trip that a function's end marker costs."""

    def step(self) -> dict[str, Any]:
        return {"answer": Parcel(execute(self.config["batch"].take())), "done": True}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True
