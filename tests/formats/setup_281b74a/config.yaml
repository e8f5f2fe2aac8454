model:
  default: small
_config_version: 33
plugins:
  enabled:
    - planner
  disabled: []
  entries:
    planner:
      allow_tool_override: false
hooks:
  output_spill:
    max_chars: 25000
