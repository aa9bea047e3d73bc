"""Pictures of a model, a plan and a run. A notebook shows each by itself."""

from __future__ import annotations

import dataclasses
import os
import pathlib
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from weft import _checks, _core
from weft.errors import InvalidError

Colour = Literal["role", "time", "memory", "worker", "operator"]
_COLOURS = ("role", "time", "memory", "worker", "operator")  # in the order of WeftColouring
_Self = TypeVar("_Self", bound="Picture")


@dataclass(frozen=True)
class Picture:
    """The fields are the flags of `weft dot`. Nothing is laid out until it is shown or saved."""

    _scene: _core.Scene = field(repr=False)
    title: str | None = None
    colour: Colour = "role"
    depth: int | None = None
    expand: _checks.Names = ()
    dark: bool = False
    sideways: bool = False

    def styled(
        self: _Self,
        *,
        title: str | None = None,
        colour: Colour | None = None,
        depth: int | None = None,
        expand: _checks.Names | None = None,
        dark: bool | None = None,
        sideways: bool | None = None,
    ) -> _Self:
        """A copy, with what is given here changed."""
        given = dict(title=title, colour=colour, depth=depth, expand=expand, dark=dark, sideways=sideways)
        changes = {name: value for name, value in given.items() if value is not None}
        return dataclasses.replace(self, **changes)  # type: ignore[arg-type]

    def render(self, format: str = "svg") -> bytes:
        """The bytes of an "svg", "png", "pdf" or "dot" file."""
        if self.colour in ("time", "worker") and not isinstance(self, Run):
            raise InvalidError(f"only a run can be coloured by {self.colour}: see InferenceSession.profile()")
        return _core.draw(
            self._scene,
            format,
            self.title,
            _checks.choice("colour", self.colour, _COLOURS),
            self.depth is not None,
            _checks.count("depth", self.depth, least=-1),
            _checks.names(self.expand),
            self.dark,
            self.sideways,
        )

    def save(self, path: _checks.Path) -> None:
        """The ending of `path` chooses the format."""
        pathlib.Path(path).write_bytes(self.render(os.path.splitext(path)[1][1:]))

    def _repr_svg_(self) -> str:
        text = self.render().decode()
        return text[text.index("<svg") :]


@dataclass(frozen=True)
class Plan(Picture):
    """A stage of compiling, for given inputs. `arena_bytes` is the working memory, at the stage "planned"."""

    arena_bytes: int = 0


@dataclass(frozen=True)
class Run(Picture):
    """The model's nodes, with the time that each took in one run of `seconds`."""

    seconds: float = 0
