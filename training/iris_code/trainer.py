"""The training loop. It resumes from its checkpoint, with the same result as an uninterrupted run."""

import io
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from limbal.formats.files import write_atomically
from training.iris_code.batches import build_noise_batch, sample_batch
from training.iris_code.extraction import IrisSet
from training.iris_code.loss import compute_loss
from training.iris_code.network import IrisCodeNetwork
from training.iris_code.recipe import Recipe
from training.optimizer import build_optimizers

CHECKPOINT_INTERVAL = 100  # steps
WARMUP_STEPS = 30


def train_network(recipe: Recipe, iris_sets: Sequence[IrisSet], checkpoint_path: Path) -> IrisCodeNetwork:
    """`iris_sets` has one entry for each of the recipe's sources."""
    torch.manual_seed(recipe.seed)
    network = IrisCodeNetwork(recipe.architecture)
    network(torch.from_numpy(build_noise_batch(np.random.default_rng(0))))  # initializes its deviations
    optimizers = build_optimizers(network) if network.correction else [torch.optim.Adam(network.parameters())]
    eye_losses = [torch.ones(len(irises.eye_indices)) for irises in iris_sets]
    first_step = 0
    if checkpoint_path.exists():
        state = torch.load(checkpoint_path)
        first_step, eye_losses = state["step"], state["eye_losses"]
        for target, values in zip((network, *optimizers), state["states"], strict=True):
            target.load_state_dict(values)

    weights = np.array([source.weight for source in recipe.sources])
    losses, start_time = [], time.process_time()
    for step in range(first_step, recipe.steps):
        generator = np.random.default_rng([recipe.seed, step])
        source = generator.choice(len(weights), p=weights / weights.sum())
        batch = sample_batch(
            iris_sets[source], eye_losses[source].numpy(), recipe.eyes_per_batch, recipe.sheets_per_eye, generator
        )
        inputs, eyes = map(torch.from_numpy, batch)
        loss, sheet_losses = compute_loss(network(inputs), eyes)
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        for optimizer in optimizers:
            schedule = min((step + 1) / WARMUP_STEPS, 1, 1.5 * (1 - step / recipe.steps))
            optimizer.param_groups[0]["lr"] = recipe.learning_rate * schedule
            optimizer.step()
        eye_losses[source].scatter_reduce_(0, eyes, sheet_losses, "mean")
        losses.append(sheet_losses.mean().item())
        if (step + 1) % CHECKPOINT_INTERVAL == 0 or step + 1 == recipe.steps:
            states, content = [target.state_dict() for target in (network, *optimizers)], io.BytesIO()
            torch.save({"step": step + 1, "eye_losses": eye_losses, "states": states}, content)
            write_atomically(checkpoint_path, content.getvalue())
            seconds = time.process_time() - start_time
            print(f"step {step + 1} of {recipe.steps}: genuine loss {np.mean(losses):.3f}, {seconds:.0f} s", flush=True)
            losses.clear()
    return network
