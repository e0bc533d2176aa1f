"""Creating a chat model from a `Chat` configuration."""

from trope.config import Chat
from trope.errors import TropeError
from trope.models.chat.base import ChatModel


def create_chat_model(
    config: Chat, default_model: str | None = None, parameter: str = "reader"
) -> ChatModel:
    """Load a local chat model, or create the client of a remote one.

    Nothing is cached: the caller owns the model and keeps it for as long as it needs it.

    Args:
        config: the model's name, and either its server or its device and precision.
        default_model: the local model to load if `config` names none.
        parameter: the parameter with which the user chooses this model, for error messages.

    Raises:
        TropeError: if the model cannot be loaded, or the API key is malformed.
    """
    if config.url:
        return create_remote_model(config)
    name = config.model or default_model
    if not name:
        raise TropeError(f"No chat model is named. Give `{parameter}` a hub id or a directory.")
    return load_local_model(name, config, parameter)


def load_local_model(name: str, config: Chat, parameter: str) -> ChatModel:
    """Load the model `name` with the device and precision of `config`. Imports torch."""
    from trope.models.chat.local import LocalChatModel

    return LocalChatModel.from_pretrained(name, config.device, config.precision, parameter)


def create_remote_model(config: Chat) -> ChatModel:
    """Create the client of the model `config.model` at `config.url`. Imports openai."""
    from trope.models.chat.remote import RemoteChatModel

    assert config.url and config.model
    return RemoteChatModel(config.url, config.model, config.timeout)
