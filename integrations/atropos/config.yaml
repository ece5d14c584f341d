# For `python integrations/atropos/skill_forge_env.py serve --config THIS`, run from the repository's root.
# docs/training.md gives the trainer's command. The agent that tries the skills is set by the SF_* variables.
env:
  tasks:
    - tasks/collect-todos
    - tasks/count-words
    - tasks/csv-totals
    - tasks/dedupe-contacts
    - tasks/log-errors
  eval_tasks:
    - tasks/join-orders
    - tasks/tidy-names
  score_flags: [--cases=6, --jobs=8]
  tokenizer_name: Qwen/Qwen3-4B-Instruct-2507
  rollout_server_url: http://127.0.0.1:8000
  group_size: 8
  # Each is one `rollout score` at a time.
  max_num_workers: 4
  # For the reply. The trainer's --seq-len must also hold the problem.
  max_token_length: 2048
  total_steps: 200
  steps_per_eval: 25
  data_dir_to_save_evals: atropos-evals
  use_wandb: false

# The policy under training.
openai:
  server_type: vllm
  model_name: Qwen/Qwen3-4B-Instruct-2507
  base_url: http://127.0.0.1:9001/v1
