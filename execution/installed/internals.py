"""The one table of what we use of Hermes that it does not publish, and that any release may move.

Each entry has the feature that needs it, then its place in 0.19.0 and, if it has moved, in 0.22.2. `status` and
`doctor` look each one up, and name the feature that a missing one turns off. Standard library only.
"""

import json
import sys
from contextlib import redirect_stdout
from functools import reduce
from importlib import import_module
from typing import Any, NamedTuple

from ...planner.errors import PlannerError


class Missing(PlannerError):
    """This release of Hermes lacks a name of the table."""


class Feature(NamedTuple):
    name: str
    flag: str | None = None
    """The flag that turns it on. None for what a command does when it is asked."""


class Private(NamedTuple):
    feature: Feature
    places: tuple[str, ...]
    """Each is `module:name`, `module:Class.name` or, for what only an instance has, `module:Class().name`."""

    def get(self) -> Any:
        """Finds the name in Hermes, or raises `Missing`."""
        for module, _, name in (place.partition(":") for place in self.places):
            try:
                return reduce(_member, name.split("."), import_module(module))
            except (ImportError, AttributeError):
                continue
        raise Missing(self.absence)

    @property
    def absence(self) -> str:
        return f"off: {self.feature.name}, since this Hermes has no {self.places[-1].replace(':', '.')}"

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.get()(*arguments, **keywords)


def _member(owner: Any, name: str) -> Any:
    return getattr(owner, name[:-2])() if name.endswith("()") else getattr(owner, name)


TABLE: list[Private] = []


def _private(feature: Feature, *places: str) -> Private:
    TABLE.append(Private(feature, places))
    return TABLE[-1]


_BRIEFINGS = Feature("briefings", "READ")
invoke_hook = _private(_BRIEFINGS, "hermes_cli.plugins:invoke_hook")
rewrite_tool_request = _private(_BRIEFINGS, "hermes_cli.middleware:apply_tool_request_middleware")
run_tool_middleware = _private(_BRIEFINGS, "hermes_cli.middleware:run_tool_execution_middleware")
has_binary_extension = _private(_BRIEFINGS, "tools.binary_extensions:has_binary_extension")
shell_directory = _private(_BRIEFINGS, "tools.terminal_tool:get_session_cwd")
task_overrides = _private(_BRIEFINGS, "tools.terminal_tool:resolve_task_overrides")

_REVIEWS = Feature("telling a background review from a turn", "SHADOW")
write_origin = _private(_REVIEWS, "tools.skill_provenance:get_current_write_origin")
pricing_entry = _private(Feature("prices in the report", "SHADOW"), "agent.usage_pricing:get_pricing_entry")

_COMMANDS = Feature("commands that run unasked, as in routines and approved workspaces", "WRITE")
detect_dangerous = _private(
    _COMMANDS, "tools.approval:detect_dangerous_command", "tools.approval_detection:detect_dangerous_command"
)
detect_hardline = _private(
    _COMMANDS, "tools.approval:detect_hardline_command", "tools.approval_detection:detect_hardline_command"
)
match_deny_rule = _private(
    _COMMANDS, "tools.approval:_match_user_deny_rule", "tools.approval_floors:_match_user_deny_rule"
)
ask_tool_hooks = _private(_COMMANDS, "hermes_cli.plugins:resolve_pre_tool_block")
is_cron_silence = _private(Feature("routines' silent answers", "WRITE"), "cron.scheduler:_is_cron_silence_response")

middleware_table = _private(
    Feature("the write gate, without which a gated Hermes does not start", "WRITE"),
    "hermes_cli.plugins:PluginManager()._middleware",
)

_GATE = Feature("the queue of held writes", "WRITE")
resolve_path = _private(
    _GATE, "tools.file_tools:_resolve_path_for_task", "tools.file_tools_paths:_resolve_path_for_task"
)
coerce_arguments = _private(_GATE, "model_tools:coerce_tool_args", "tools.arg_coercion:coerce_tool_args")

_EDITS = Feature("edits behind the write gate", "WRITE")
linters = _private(_EDITS, "tools.file_operations:LINTERS", "tools.file_operations_lint:LINTERS")
language_servers = _private(_EDITS, "agent.lsp:get_service")

_PATCHES = Feature("patches behind the write gate", "WRITE")
replace_text = _private(_PATCHES, "tools.fuzzy_match:fuzzy_find_and_replace")
parse_patch = _private(_PATCHES, "tools.patch_parser:parse_v4a_patch")
apply_patch = _private(_PATCHES, "tools.patch_parser:apply_v4a_operations")

_QUEUE = Feature("`queue approve` for edits and commands", "WRITE")
load_env_file = _private(_QUEUE, "hermes_cli.env_loader:load_hermes_dotenv")
load_plugins = _private(_QUEUE, "hermes_cli.plugins:discover_plugins")
load_shell_hooks = _private(_QUEUE, "agent.shell_hooks:register_from_config")

wait_for_subagents = _private(
    Feature("subagents in work orders", "WRITE"), "gateway.session_context:declare_stateless_channel"
)
exit_code_meaning = _private(
    Feature("telling the model that a confined grep's exit code 1 is no error", "WRITE"),
    "tools.terminal_tool:_interpret_exit_code",
    "tools.terminal_tool_result:_interpret_exit_code",
)
note_test_run = _private(
    Feature("telling Hermes that tests ran in an approved workspace", "WRITE"),
    "agent.verification_evidence:record_terminal_result",
)

_PROMPTS = Feature("approval in a conversation", "WRITE")
prompts_are_off = _private(_PROMPTS, "tools.approval:is_approval_bypass_active")
is_interrupted = _private(_PROMPTS, "tools.interrupt:is_interrupted")
terminal_prompt = _private(_PROMPTS, "tools.terminal_tool:_get_approval_callback")
gateway_prompts = _private(_PROMPTS, "tools.approval:_gateway_notify_cbs")
await_decision = _private(
    _PROMPTS, "tools.approval:_await_gateway_decision", "tools.approval_gateway_wait:_await_gateway_decision"
)
is_awaiting_decision = _private(_PROMPTS, "tools.approval:has_blocking_approval")
decide = _private(_PROMPTS, "tools.approval:resolve_gateway_approval")
_GATEWAY = "gateway.authz_mixin:GatewayAuthorizationMixin"
chat_adapter = _private(_PROMPTS, f"{_GATEWAY}._adapter_for_source", f"{_GATEWAY}._delivery_adapter_for")

_CHAT_COMMANDS = Feature("`/planner` commands in a chat", "SHADOW")
is_allowed_user = _private(_CHAT_COMMANDS, f"{_GATEWAY}._is_user_authorized")
channel_by_name = _private(_CHAT_COMMANDS, "gateway.channel_directory:resolve_channel_name")

resolve_provider = _private(
    Feature("`plan --model` through Hermes's provider", "EGRESS"),
    "hermes_cli.runtime_provider:resolve_runtime_provider",
)

platform_toolsets = _private(
    Feature("the remedy of turning off unused toolsets"), "hermes_cli.tools_config:_get_platform_tools"
)

_MEMORY = Feature("memory entries in `reflect`")
memory_store = _private(_MEMORY, "tools.memory_tool:load_on_disk_store")
scan_memory = _private(
    _MEMORY, "tools.memory_tool:_scan_memory_content", "tools.memory_tool_store:_scan_memory_content"
)

_PROXY = Feature("`mcp share`")
expand_config = _private(_PROXY, "hermes_cli.config:_expand_env_vars")
expand_server = _private(_PROXY, "tools.mcp_tool:_interpolate_env_vars", "tools.mcp_tool_config:_interpolate_env_vars")
server_environment = _private(_PROXY, "tools.mcp_tool:_build_safe_env", "tools.mcp_tool_config:_build_safe_env")
find_server = _private(_PROXY, "tools.mcp_tool:_resolve_stdio_command", "tools.mcp_tool_config:_resolve_stdio_command")
managed_config = _private(_PROXY, "hermes_cli.managed_scope:load_managed_config")
validate_server = _private(_PROXY, "hermes_cli.mcp_security:validate_mcp_server_entry")
find_malware = _private(_PROXY, "tools.osv_check:check_package_for_malware")


def _cannot_be_loaded(private: Private) -> bool:
    try:
        private.get()
    except Exception:
        return True
    return False


if __name__ == "__main__":  # Loading them all is slow, and changes the environment, so it has a process of its own.
    with redirect_stdout(sys.stderr):
        lacking = [number for number, private in enumerate(TABLE) if _cannot_be_loaded(private)]
    print(json.dumps(lacking))
