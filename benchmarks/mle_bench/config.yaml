# For MLE-bench's registry. The image must have this folder's name there, aide-tree-agent.
aide-tree-agent: &agent
  start: aide-tree-agent/start.sh
  dockerfile: aide-tree-agent/Dockerfile
  kwargs_type: omegaconf
  kwargs: # Any keys of docs/configuration.md. The model follows the API key unless it is named.
    agent.cost_limit: 20
    exec.timeout: 32400
  env_vars:
    TIME_LIMIT_SECS: 86400
    OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}

aide-tree-agent/keyless:
  <<: *agent
  kwargs: {}
  env_vars:
    TIME_LIMIT_SECS: 600
