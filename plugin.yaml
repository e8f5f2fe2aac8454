name: planner
version: 0.1.0
description: Plans each turn as a task graph. Shadow first, then confined reads that save model calls.
manifest_version: 1
requires_hermes: ">=0.19.0"
provides_hooks:
  - pre_gateway_dispatch
  - pre_llm_call
  - post_api_request
  - post_tool_call
  - api_request_error
  - on_session_end
  - on_session_finalize
  - transform_llm_output
  - pre_tool_call
  - subagent_start
provides_middleware:
  - llm_request
  - llm_execution
  - tool_execution
optional_env:
  - HERMES_PLANNER_SHADOW
  - HERMES_PLANNER_READ
  - HERMES_PLANNER_BRAIN
  - HERMES_PLANNER_WRITE
  - HERMES_PLANNER_EGRESS
  - HERMES_PLANNER_ORDER
python_dependencies:
  - "filelock>=3.16,<5"
  - "jinja2>=3.1,<4"
  - "markdown-it-py>=3.0,<5"
  - "networkx>=3.4,<4"
  - "pathspec>=0.12.1,<2"
  - "pluggy>=1.5,<2"
  - "psutil>=5.9.8,<8"
  - "py-landlock>=0.1.1,<0.2; sys_platform == 'linux'"
  - "pydantic>=2.12,<3"
  - "pyseccomp>=0.1.2,<0.2; sys_platform == 'linux'"
  - "rich>=13.9,<16"
  - "ruamel.yaml>=0.18,<0.20"
  - "tomli-w>=1.0,<2"
  - "tomlkit>=0.13,<1"
  - "tree-sitter>=0.25,<0.28"
  - "tree-sitter-bash>=0.25,<0.26"
  - "watchfiles>=1.0,<2"
