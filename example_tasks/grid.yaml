# Does tuning pay? With no model, `greedy` ends with the portfolio and `adaptive` goes on to tune it.
#   aide compare example_tasks/grid.yaml
tasks:
  bitcoin:
    data_dir: example_tasks/bitcoin_price
    goal: Forecast the close price
    eval: RMSLE
models: [none]  # Or, with keys: [gpt-6.2-sol, claude-sonnet-5-6]
policies: [adaptive, greedy]  # With a model, also linear and critic.
seeds: [0, 1, 2]
settings:
  agent.steps: 24
  agent.k_fold_validation: 2
time_limit: 115  # Seconds for the whole grid.
