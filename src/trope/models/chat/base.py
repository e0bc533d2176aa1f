"""The interface that local and remote chat models share: requests for a JSON object."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from PIL import Image

from trope.errors import TropeError

StructuredOutput = dict[str, Any]
"""A generated JSON object: each field's value by name."""
GenerationResult = StructuredOutput | TropeError


@dataclass(frozen=True)
class Field:
    """One field of the JSON object that a chat model generates.

    Attributes:
        name: the JSON key.
        type: a type that pydantic can validate and describe as JSON Schema. A server receives
            only this constraint.
        build_grammar: maps the values of the earlier fields to a Lark grammar whose rule `value`
            matches this field's JSON. A local model cannot violate it.
        build_banned_pattern: maps the values of the earlier fields to a regular expression for
            whole words that a local model must not generate.
        default: the value to use if a server ignores the schema and omits the field. Without
            one, the field is required.
        logit_penalties: what a local model subtracts from the logit of each word's first token.
    """

    name: str
    type: Any
    build_grammar: Callable[[StructuredOutput], str]
    build_banned_pattern: Callable[[StructuredOutput], str] = lambda _: ""
    default: Any = ...
    logit_penalties: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class GenerationRequest:
    """A request for one JSON object.

    Attributes:
        text: the user message.
        fields: the fields of the object, in generation order.
        prefilled_fields: values that are fixed in advance. The output repeats them.
        image: an image for the user message. Only remote models accept one.
    """

    text: str
    fields: Sequence[Field]
    prefilled_fields: Mapping[str, Any] = field(default_factory=dict)
    image: Image.Image | None = None


@dataclass(frozen=True)
class FewShotPrompt:
    """The messages that precede every request.

    Attributes:
        instructions: the system message.
        examples: pairs of a user message and the expected JSON text.
    """

    instructions: str
    examples: tuple[tuple[str, str], ...] = ()

    def to_messages(self) -> list[dict[str, Any]]:
        """Return the prompt as chat messages, each with a `role` and a `content`."""
        messages = [{"role": "system", "content": self.instructions}]
        for user_text, assistant_text in self.examples:
            messages.append({"role": "user", "content": user_text})
            messages.append({"role": "assistant", "content": assistant_text})
        return messages


class ChatModel(Protocol):
    """A chat model that generates JSON objects. Implementations are thread safe."""

    name: str
    is_local: bool
    """Whether it runs in this process, and so decodes under each field's grammar."""

    def generate(
        self, prompt: FewShotPrompt, requests: Sequence[GenerationRequest]
    ) -> Sequence[GenerationResult]:
        """Return an output or an error for each request, so that one failure affects no other."""


def require_outputs(results: Sequence[GenerationResult]) -> list[StructuredOutput]:
    """Return the outputs, for a caller that needs all of them.

    Raises:
        TropeError: the first error in `results`.
    """
    outputs = []
    for result in results:
        if isinstance(result, TropeError):
            raise result
        outputs.append(result)
    return outputs
