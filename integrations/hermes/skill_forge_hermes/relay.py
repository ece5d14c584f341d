"""Makes the host's model calls, and reports each as the HTTP response of an OpenAI-compatible server."""

from typing import Any

from . import internals
from .host import Json


def relay_chat(model: Json, body: Json, timeout: float) -> Json:
    try:
        return {"status": 200, "body": _completion_to_json(internals.create_completion(model, body, timeout))}
    except Exception as error:  # noqa: BLE001 (each provider's client has errors of its own)
        status, headers = _get_status_and_headers(error)
        message = str(error) or type(error).__name__
        # Some providers quote the key that they refused.
        if isinstance(key := model.get("api_key"), str) and key:
            message = message.replace(key, "[key]")
        return {
            "status": status,
            "retry_after": headers.get("retry-after"),
            "body": {"error": {"message": message}},
        }


def _get_status_and_headers(error: Exception) -> tuple[int, Any]:
    """Returns the HTTP status and headers of `error`. The default status is 502, an outage."""
    response = getattr(error, "response", None)
    if isinstance(response, dict):
        aws_metadata = response.get("ResponseMetadata", {})
        return aws_metadata.get("HTTPStatusCode", 502), aws_metadata.get("HTTPHeaders", {})
    status = 401 if isinstance(error, PermissionError) else getattr(response, "status_code", 502)
    return status, getattr(response, "headers", {})


def _completion_to_json(completion: Any) -> Any:
    """The OpenAI client returns a pydantic model, and Hermes's adapters return objects of the same shape."""
    if hasattr(completion, "model_dump"):
        return completion.model_dump(mode="json", warnings=False)
    choice = completion.choices[0]
    calls = [
        {
            "id": call.id,
            "function": {"name": call.function.name, "arguments": call.function.arguments},
            **({"extra_content": extra} if (extra := getattr(call, "extra_content", None)) else {}),
        }
        for call in choice.message.tool_calls or []
    ]
    message = {"content": choice.message.content, "tool_calls": calls}
    usage = {key: getattr(completion.usage, key, 0) for key in ("prompt_tokens", "completion_tokens")}
    return {"choices": [{"message": message, "finish_reason": choice.finish_reason}], "usage": usage}
