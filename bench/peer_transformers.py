"""The work of pretrained.py in transformers and PEFT. Each command prints a rate, taken after warming up."""

import csv
import os
import sys
import time
from collections.abc import Callable

import torch
import transformers


def quickest(work: Callable[[], object], runs: int) -> float:
    def seconds() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    work()
    return min(seconds() for _ in range(runs))


def read_rows(path: str) -> list[dict[str, str]]:
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def train(name: str, path: str, batch_size: str, length: str, rank: str) -> float:
    """Tokens a second in float32, with the fused AdamW and the clipping that Trainer has by default."""
    rows = read_rows(path)[: int(batch_size)]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    batch = tokenizer([row["text"] for row in rows], truncation=True, max_length=int(length), return_tensors="pt")
    if int(rank):
        import peft

        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, use_cache=False)
        model = peft.get_peft_model(model, peft.LoraConfig(r=int(rank), target_modules="all-linear"))
        labels = batch.input_ids
    else:
        model = transformers.AutoModelForSequenceClassification.from_pretrained(name)
        labels = torch.tensor([int(row["label"]) for row in rows])
    weights = [weight for weight in model.train().parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, 5e-5, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        model(**batch, labels=labels).loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1)
        optimizer.step()

    return batch.input_ids.numel() / quickest(step, 5)


def generate(name: str, prompt: str, count: str, dtype: str) -> float:
    """Tokens a second after the first."""
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=getattr(torch, dtype))
    start = transformers.AutoTokenizer.from_pretrained(name)(prompt, return_tensors="pt")

    def seconds(tokens: int) -> float:
        return quickest(lambda: model.generate(**start, min_new_tokens=tokens, max_new_tokens=tokens, do_sample=False), 2)

    return (int(count) - 1) / (seconds(int(count)) - seconds(1))


def tokenize(name: str, path: str) -> float:
    """Megabytes a second on one core."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    texts = [row["text"] for row in read_rows(path)][:2000]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    return sum(len(text.encode()) for text in texts) / 1e6 / quickest(lambda: tokenizer(texts), 2)


def locate(name: str) -> str:
    return os.path.dirname(transformers.utils.cached_file(name, "model.safetensors"))


if __name__ == "__main__":
    commands: dict[str, Callable[..., object]] = {work.__name__: work for work in (train, generate, tokenize, locate)}
    print(commands[sys.argv[1]](*sys.argv[2:]))
