"""A few steps of GRPO in TRL, on reasonlab's problems and rewards.

python examples/grpo.py HuggingFaceTB/SmolLM2-135M-Instruct tuned
"""

import sys

import torch
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

import reasonlab

model, out = sys.argv[1:]
shifts = ["none", "noop", "relevant"]
rows = reasonlab.generate("arithmetic:depth=1", shift=shifts, n=100, split="train")
trainer = GRPOTrainer(
    model=model,
    train_dataset=Dataset.from_list(rows),
    reward_funcs=[reasonlab.reward, reasonlab.step_reward],
    args=GRPOConfig(
        output_dir=out,
        max_steps=3,
        per_device_train_batch_size=4,
        num_generations=4,
        max_completion_length=48,
        logging_steps=1,
        use_cpu=not torch.cuda.is_available(),
        bf16=torch.cuda.is_available(),
        report_to="none",
    ),
)
trainer.train()
trainer.save_model()
trainer.save_state()
