"""The habits of Hugging Face's libraries, as a user's script has them."""

import json
import os
import struct
import sys
import time
from pathlib import Path

import torch
import transformers
from accelerate import find_executable_batch_size
from accelerate.utils import get_max_memory
from models import block, report, train


def make_trainer(callbacks=(), **options):
    """A step takes about 64 MiB for each sample in its batch."""
    config = transformers.GPT2Config(n_layer=1, n_embd=64, n_head=2, vocab_size=8192)
    tokens = torch.zeros(512, dtype=torch.long)
    return transformers.Trainer(
        transformers.GPT2LMHeadModel(config),
        transformers.TrainingArguments(os.environ["BERTH_JOB_DIR"], disable_tqdm=True, **options),
        train_dataset=[{"input_ids": tokens, "labels": tokens}] * 4096,
        callbacks=list(callbacks),
    )


def find_batch_size():
    trainer = make_trainer(
        auto_find_batch_size=True, per_device_train_batch_size=128, max_steps=2, save_strategy="no"
    )
    trainer.train()

    @find_executable_batch_size(starting_batch_size=160_000)
    def search(batch_size):
        train(batch_size=batch_size)
        return batch_size

    report(trainer=trainer.state.train_batch_size, accelerate=search())


def write_model(folder):
    """A language model of 3 GiB. Its weights are a hole in a sparse file, and so take no disk."""
    config = transformers.LlamaConfig(num_hidden_layers=8, vocab_size=1024, dtype="float16")
    config.save_pretrained(folder)
    with torch.device("meta"):
        weights = transformers.LlamaForCausalLM(config).state_dict()
    header, size = {}, 0
    for name, weight in weights.items():
        span = [size, size := size + 2 * weight.numel()]
        header[name] = {"dtype": "F16", "shape": list(weight.shape), "data_offsets": span}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with open(folder / "model.safetensors", "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.truncate(file.tell() + size)


def load():
    folder = Path("model")
    if not folder.exists():
        write_model(folder)
    offered = {gpu: size for gpu, size in get_max_memory().items() if gpu != "cpu"}
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, device_map="auto")
    places = getattr(model, "hf_device_map", {"": model.device.index}).values()
    with torch.no_grad():
        model(torch.zeros(1, 8, dtype=torch.long, device=model.device))
    report(offered=list(offered.values()), places=sorted(set(map(str, places))))


class Endless(transformers.TrainerCallback):
    """Holds 8 GiB, and trains until there is a file `enough`."""

    def on_train_begin(self, args, state, control, **_):
        self.held = block(8)
        report(start=state.global_step)

    def on_step_end(self, args, state, control, **_):
        report(step=state.global_step)
        time.sleep(0.05)
        control.should_training_stop |= Path("enough").exists()


def resume():
    trainer = make_trainer([Endless()], max_steps=100_000, enable_jit_checkpoint=True)
    trainer.train(resume_from_checkpoint=any(Path(trainer.args.output_dir).glob("checkpoint-*")))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
