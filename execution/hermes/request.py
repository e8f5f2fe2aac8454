"""Has Hermes build the request that it would send to its provider, without sending it.

Hermes's own calls try other providers when one fails. So its agent's methods choose the body and the headers, the
provider's SDK puts them together, and the layer takes the result off a transport that leads nowhere.
"""

import json
from collections.abc import Mapping
from typing import Any

from ...planner.errors import PlannerError
from ..model_planner.destination import Post, Prompt, checked_key
from .internals import internal

REMEDY = "set [model] endpoint in the planner's config.toml"
_MODES = ("chat_completions", "codex_responses", "anthropic_messages")
# From the keys of `provider_routing` to the agent's attributes. They say who may see a prompt.
_ROUTING = {
    "only": "providers_allowed",
    "ignore": "providers_ignored",
    "order": "providers_order",
    "sort": "provider_sort",
    "require_parameters": "provider_require_parameters",
    "data_collection": "provider_data_collection",
}


def build_request(provider: str, model: str, prompt: Prompt) -> Post:
    import httpx
    from hermes_cli.env_loader import load_hermes_dotenv
    from hermes_cli.runtime_provider import resolve_runtime_provider

    load_hermes_dotenv()
    runtime = resolve_runtime_provider(requested=provider, target_model=model)
    if runtime.get("api_mode") not in _MODES or not isinstance(runtime.get("api_key") or "", str):
        raise cannot_be_asked(provider)
    agent = _agent(runtime, model)
    arguments = agent._build_api_kwargs(prompt.messages)
    if agent.api_mode == "anthropic_messages":
        request = _for_anthropic(agent, arguments, runtime.get("extra_headers") or {})
    else:
        request = _through_the_sdk(agent, arguments, prompt)
    verify = internal("agent.auxiliary_client", "_resolve_aux_verify")
    tls = httpx.create_ssl_context(verify(agent.base_url) if verify else True)
    # The reply's size is limited as it arrives, so it must not be compressed.
    headers = {**request.headers, "accept-encoding": "identity"}
    return Post(str(request.url), headers, request.read(), agent.api_key, tls)


def cannot_be_asked(provider: str) -> PlannerError:
    return PlannerError(f"Hermes's provider {provider} cannot be asked directly; {REMEDY}")


def _agent(runtime: Mapping[str, Any], model: str) -> Any:
    """One that knows only its provider. A whole one would load tools and ask other hosts about the model."""
    from hermes_cli.config import get_compatible_custom_providers, load_config
    from run_agent import AIAgent

    class Blank(AIAgent):  # type: ignore[misc]
        def __init__(self) -> None:
            self._client_kwargs: dict[str, Any] = {}

        def __getattr__(self, name: str) -> None:
            return None

    config = load_config()
    agent: Any = Blank()
    agent.provider, agent.api_mode, agent.model = runtime["provider"], runtime["api_mode"], model
    agent.base_url = agent._anthropic_base_url = str(runtime["base_url"]).strip()
    agent.api_key = checked_key(runtime.get("api_key") or "")
    agent.request_overrides = dict(runtime.get("request_overrides") or {})
    limit = str(config["model"].get("max_tokens")) if isinstance(config.get("model"), Mapping) else ""
    agent.max_tokens = (limit.isdecimal() and int(limit)) or runtime.get("max_output_tokens")
    for key, attribute in _ROUTING.items():
        setattr(agent, attribute, (config.get("provider_routing") or {}).get(key))
    if reasoning := internal("hermes_constants", "resolve_reasoning_config"):
        agent.reasoning_config = reasoning(config, model)
    if add_extra_body := internal("agent.agent_init", "_merge_custom_provider_extra_body"):
        add_extra_body(agent, get_compatible_custom_providers(config))
    return agent


def _through_the_sdk(agent: Any, arguments: dict[str, Any], prompt: Prompt) -> Any:
    import httpx

    built: list[httpx.Request] = []

    def keep(request: httpx.Request) -> httpx.Response:
        built.append(request)
        return httpx.Response(400)

    address = httpx.URL(agent.base_url)
    agent._client_kwargs.update(api_key=agent.api_key or "no-key-required")
    agent._apply_client_headers_for_base_url(agent.base_url)
    options = agent._client_kwargs | {
        "base_url": str(address.copy_with(query=None)),
        "default_query": dict(address.params),
        "http_client": httpx.Client(transport=httpx.MockTransport(keep), trust_env=False),
    }
    client = agent._create_openai_client(options, reason="planner", shared=False)
    try:
        if agent.api_mode == "chat_completions":
            client.chat.completions.create(**arguments | prompt.chat_format)
        else:
            wanted = {"type": "json_schema", "name": "plan", "schema": prompt.schema, "strict": False}
            client.responses.create(**arguments | ({"text": {"format": wanted}} if prompt.schema else {}))
    except Exception:
        if not built:
            raise
    return built[0]


def _for_anthropic(agent: Any, arguments: dict[str, Any], extra_headers: Mapping[str, str]) -> Any:
    """Not through Anthropic's SDK: Hermes would install that on first use, and a question must install nothing."""
    import httpx

    def says(question: str, subject: str = agent.base_url) -> Any:
        ask = internal("agent.anthropic_adapter", question)
        return ask and ask(subject)

    if says("_is_oauth_token", agent.api_key) and not says("_is_third_party_anthropic_endpoint"):
        raise PlannerError(f"its sign-in is for Hermes's own client only; give Hermes an API key, or {REMEDY}")
    headers = {"content-type": "application/json", "anthropic-version": "2023-06-01", **extra_headers}
    if says("_requires_bearer_auth"):
        headers["authorization"] = f"Bearer {agent.api_key}"
    else:
        headers["x-api-key"] = agent.api_key
    if betas := says("_common_betas_for_base_url"):
        headers["anthropic-beta"] = ",".join(betas)
    if says("_is_kimi_coding_endpoint"):
        agent._apply_client_headers_for_base_url(agent.base_url)
        headers |= agent._client_kwargs.get("default_headers", {})
    address = httpx.URL(agent.base_url)
    address = address.copy_with(path=address.path.rstrip("/").removesuffix("/v1") + "/v1/messages")
    if says("_is_azure_anthropic_endpoint") and "api-version" not in address.params:
        address = address.copy_add_param("api-version", "2025-04-15")
    headers |= arguments.pop("extra_headers", {})
    arguments |= arguments.pop("extra_body", {})
    return httpx.Request("POST", address, headers=headers, content=json.dumps(arguments).encode())
