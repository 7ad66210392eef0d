data_dir: /elsewhere/project/source
problem: null
goal: Predict the price
eval: RMSE
desc_file: null
exp_name: null
log_dir: /elsewhere/project/logs
workspace_dir: /elsewhere/project/workspaces
copy_data: false
preprocess_data: true
generate_report: true
seed: 0
seed_from:
  sha: null
  run: null
  file: null
agent:
  mode: null
  steps: 3
  time_limit: null
  cost_limit: null
  k_fold_validation: 2
  portfolio: false
  ensemble: true
  data_preview: true
  expose_prediction: false
  code:
    model: coder
    temp: null
    price: null
    codex_branch_sessions: false
  feedback:
    model: null
    temp: null
    price: null
  search:
    policy: greedy
    population: 5
    num_drafts: 2
    debug_prob: 1.0
    max_debug_depth: 3
    code_ahead: 0
    patience: null
    prune: false
    tune: false
    operators: []
task:
  kind: dataset
  target: price
  metric: rmse
  id: null
  positive: null
  group: null
  time: null
  weight: null
  horizon: null
  multi_label: null
  solve: null
  scoring: referee
  keep: []
repo:
  path: null
  files: []
  command: null
  metric: null
  maximize: null
  quick_command: null
  context: []
  env: []
  max_files: 1
  max_lines: 500
  min_gain_per_line: 0.0001
  repeats: 3
exec:
  timeout: 3600
  workers: null
  memory: null
  network: false
  sandbox: true
  read: []
  python: null
  runner: local
report:
  model: null
  temp: null
  price: null
codex:
  limits:
    usedPercent: null
