"""An Atropos environment that trains a model to write skills, on problems that `skill-forge rollout` scores.

python skill_forge_env.py serve --config config.yaml
"""

import asyncio
import json
import logging
import random
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

from atroposlib.envs.base import BaseEnv, BaseEnvConfig, ScoredDataGroup
from atroposlib.envs.server_handling.server_baseline import APIServerConfig
from pydantic import Field

# A task's directory and a seed.
Item = tuple[str, int]


class SkillForgeConfig(BaseEnvConfig):  # type: ignore[misc]
    tasks: list[str] = Field(default=[], description="Directories of the tasks to train on")
    eval_tasks: list[str] = Field(
        default=[], description="Directories of the tasks that only evaluation sees"
    )
    binary: str = Field(default="skill-forge", description="The skill-forge program")
    score_flags: list[str] = Field(default=[], description="More flags for `skill-forge rollout score`")


class SkillForgeEnv(BaseEnv):  # type: ignore[misc]
    name = "skill-forge"
    env_config_cls = SkillForgeConfig

    @classmethod
    def config_init(cls) -> tuple[SkillForgeConfig, list[APIServerConfig]]:
        policy = APIServerConfig(server_type="vllm", base_url="http://localhost:9001/v1", api_key="unused")
        return SkillForgeConfig(use_wandb=False, wandb_name=cls.name), [policy]

    async def setup(self) -> None:
        if not self.config.tasks:
            raise SystemExit("There is no task to train on. List their directories under `env.tasks`.")
        # A task that cannot be used stops the worker now, not once for every group.
        for task in self.config.tasks + self.config.eval_tasks:
            await self.run_rollout("problems", (task, 0))

    async def get_next_item(self) -> Item:
        return random.choice(self.config.tasks), random.getrandbits(32)

    async def collect_trajectories(self, item: Item) -> tuple[ScoredDataGroup | None, list[Item]]:
        nodes, rewards = await self.sample_group(item, "train")
        if rewards is None:
            return None, []
        group = ScoredDataGroup(
            tokens=[node.tokens for node in nodes],
            masks=[node.masked_tokens for node in nodes],
            inference_logprobs=[node.logprobs for node in nodes],
            scores=rewards,
        )
        return group, []

    async def evaluate(self, *_args: Any, **_kwargs: Any) -> None:
        tasks = self.config.eval_tasks
        results = await asyncio.gather(*(self.sample_group((task, 0), "eval") for task in tasks))
        scored = zip(tasks, results, strict=True)
        metrics = {f"eval/{Path(task).name}": fmean(rewards) for task, (_, rewards) in scored if rewards}
        if metrics:
            await self.evaluate_log(metrics)
            await self.wandb_log(metrics)

    async def sample_group(self, item: Item, split: str) -> tuple[list[Any], list[float] | None]:
        """Returns a group of tokenized replies, and their rewards, or None if an outage left one unscored."""
        problem = (await self.run_rollout("problems", item))["problems"][0]
        async with self.server.managed_server(tokenizer=self.tokenizer) as policy:
            completion = await policy.chat_completion(
                messages=problem["messages"],
                n=self.config.group_size,
                max_tokens=self.config.max_token_length,
                temperature=1.0,
                split=split,
            )
            nodes = list(policy.get_state()["nodes"])
        with tempfile.TemporaryDirectory() as directory:
            replies = [Path(directory, str(index)) for index in range(len(completion.choices))]
            for path, choice in zip(replies, completion.choices, strict=True):
                path.write_text(choice.message.content or "", encoding="utf-8")
            scores = (await self.run_rollout("score", item, *self.config.score_flags, *replies))["scores"]
        for score in scores:
            if score["reward"] is None:
                logging.getLogger(__name__).warning("Dropping a group: %s", score["reason"])
                return nodes, None
        return nodes, [score["reward"] for score in scores]

    async def run_rollout(self, action: str, item: Item, *extra_arguments: str | Path) -> Any:
        task, seed = item
        command = [
            self.config.binary,
            "rollout",
            action,
            "--json",
            "--task",
            task,
            "--seed",
            str(seed),
            *extra_arguments,
        ]
        process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
        try:
            document = json.loads((await process.communicate())[0])
        except asyncio.CancelledError:
            # Atropos cancels its workers when its queue is full. The episodes would keep calling the model.
            process.terminate()
            raise
        if "error" in document:
            raise RuntimeError(f"{document['error']}. {document['next']}")
        return document


if __name__ == "__main__":
    SkillForgeEnv.cli()
